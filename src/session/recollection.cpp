#include "session/recollection.hpp"

namespace roost::session {

void record_turn(memory::Timeline&, store::Transaction&, const Turn&, const Outcome&) {}

}  // namespace roost::session
