roost_folder(cli
  SOURCES agent.cpp approval.cpp approval_prompt.cpp approval_view.cpp audit.cpp backup.cpp budget.cpp callback.cpp
          changes.cpp chat.cpp checkpoint.cpp client.cpp copy.cpp desktop.cpp device.cpp diff_view.cpp dockerignore.cpp
          doctor.cpp egress.cpp exec.cpp files.cpp fleet.cpp github.cpp image.cpp image_build.cpp inspect.cpp
          invocation.cpp keys.cpp line_editor.cpp local_server.cpp machine.cpp manual.cpp mcp.cpp memory.cpp memory_forget.cpp
          memory_search.cpp memory_timeline.cpp memory_transfer.cpp message.cpp model.cpp narration.cpp notify.cpp
          output.cpp parser.cpp preview.cpp price.cpp project.cpp schedule.cpp screen.cpp secret.cpp secret_input.cpp
          server.cpp session.cpp terminal.cpp terminal_text.cpp token.cpp tool.cpp transcript.cpp usage.cpp user.cpp
          webhook.cpp
  USES server
  LINKS CLI11::CLI11
  FUZZER terminal PARSERS diff_view.cpp dockerignore.cpp keys.cpp secret_input.cpp terminal_text.cpp)
foreach(shell bash fish zsh)
  roost_embed_text(cli completion.${shell})
endforeach()

add_executable(roost main.cpp)
target_link_libraries(roost PRIVATE roost_cli roost_host_libraries)
roost_use_precompiled_headers(roost)
