eval "target remote | %s", $emulator
tbreak rest
continue
tbreak amplify
ignore $bpnum 50
continue
set $step = 0
while $step < 64
  eval "dump binary memory ram-%d.bin &calltape_memory (char*)&calltape_memory+2400", $step
  stepi
  set $step = $step + 1
end
dump binary memory part.bin 0x20000000 (char*)&calltape_memory+500
