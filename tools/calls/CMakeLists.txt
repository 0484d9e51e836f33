add_library(calltape_calls STATIC clock.cc event_feed.cc gap_bridge.cc lookahead.cc parked_frames.cc problems.cc
                                  recorded_values.cc saved_stacks.cc silent_functions.cc sites.cc stack_builder.cc thread_reader.cc trace.cc
                                  value_reader.cc)
target_link_libraries(calltape_calls PUBLIC calltape_tape absl::btree PRIVATE calltape_instrument Threads::Threads)
