# Prints the stack at each instruction from the first hook in inner() until that hook returns.
set debuginfod enabled off
break inner
run
break __calltape_event
break __calltape_hook
continue
delete
while !$_caller_is("inner", 0)
  echo stack\n
  backtrace
  stepi
end
continue
