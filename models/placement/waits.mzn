% Waits that an end state makes unavoidable, whatever the schedule. They tighten the bound on cost, and steer the
% model towards end states that are quick to reach.

include "room-waits.mzn";
include "slot-waits.mzn";

% Waiting for a host to be powered on.
array[Candidate] of int: candidate_power_seconds;

var int: wait_for_power = sum(candidate in Candidate where candidate_power_seconds[candidate] > 0)(
  candidate_power_seconds[candidate] * taken[candidate]);

% A migration can wait for a slot and for room at the same time, so a bound counts only the larger total. It seldom
% does, so an estimate, which is after a good end state and proves nothing, counts both.
bool: is_estimate;

var int: waiting_seconds = starts_wait_for_room +
  if is_estimate then wait_for_power + migrations_wait_for_room + wait_to_leave + wait_to_arrive
  elseif card(Queue) = 0 then wait_for_power + migrations_wait_for_room
  else
    let {
      var 0..unlimited: larger;
      constraint larger >= wait_for_power + migrations_wait_for_room /\ larger >= wait_to_leave;
    } in larger
  endif;
