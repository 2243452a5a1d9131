#pragma once

// What crosses between a browser and a program in a machine. Cookies ignore ports, so a request to a preview may come
// with the app's cookie and those of other previews, and a response may try to replace them.

#include "http/message.hpp"

namespace roost::api {

/// The values of all the request's cookies of that name.
std::vector<std::string> cookies_named(const http::Head& request, std::string_view name);

/// Whether the preview's own page made the request, or the user is going to it. `origin` is that of its link.
bool is_from_own_page(const http::Head& request, std::string_view origin);

bool asks_for_websocket(const http::Head& request);

/// With none of Roost's credentials, and as if the browser were in the machine, at localhost:`port`.
std::string head_for_guest(const http::Head& request, int port);

/// With nothing that has an effect beyond the preview's origin, and with no framing.
http::Headers headers_for_browser(const http::Head& response, int port);

// The same two for a program that is a service of its own, under a name of its own: it sees the request as it was made,
// and decides for itself which pages may use it.
std::string head_for_service(const http::Head& request, std::string_view host);
http::Headers headers_from_service(const http::Head& response);

}  // namespace roost::api
