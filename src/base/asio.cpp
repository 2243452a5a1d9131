// The non-template half of Asio, compiled once.
#include <boost/asio/impl/src.hpp>
