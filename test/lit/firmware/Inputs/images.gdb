eval "target remote | %s", $emulator
tbreak rest
continue
tbreak amplify
ignore $bpnum 50
continue
set $step = 0
while $step < 110
  eval "dump binary memory ram-%d.bin 0x20000000 0x20002000", $step
  stepi
  set $step = $step + 1
end
