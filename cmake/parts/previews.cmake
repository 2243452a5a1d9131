roost_part(api preview_headers.cpp preview_routes.cpp preview_settings.cpp preview_visit.cpp previews.cpp remotes.cpp)
roost_part(cli preview.cpp)
