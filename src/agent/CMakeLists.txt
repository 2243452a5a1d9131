roost_folder(agent
  SOURCES catalog.cpp desktop_tools.cpp events.cpp output_batch.cpp page_text.cpp profile.cpp roster.cpp shell.cpp
          acp/dialogue.cpp acp/installer.cpp acp/launch.cpp acp/relay.cpp acp/resident.cpp acp/updates.cpp
          hosted/compaction.cpp hosted/edits.cpp hosted/fetch_tool.cpp hosted/file_tools.cpp hosted/hosted.cpp
          hosted/journal.cpp hosted/memory_tools.cpp hosted/screen_tools.cpp hosted/session_tools.cpp
          hosted/shell_tool.cpp hosted/tool.cpp hosted/toolbox.cpp
          mcp/client.cpp mcp/http_transport.cpp mcp/stdio_transport.cpp mcp/tool_calls.cpp mcp/tool_servers.cpp
  USES model session
  LINKS LibXml2::LibXml2 tomlplusplus::tomlplusplus
  TESTS output_batch_test.cpp page_text_test.cpp
  FUZZER agent PARSERS page_text.cpp acp/dialogue.cpp acp/updates.cpp)
roost_embed_text(agent harnesses.toml)
roost_embed_text(agent mcp/tools.sh)
