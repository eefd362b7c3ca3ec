% Waiting for room. Before a departure time, only the VMs that are quick enough can have left a host. The arrivals that
% start by then must fit beside the rest, and each of the others has waited since the host's previous departure time.

% An arrival is the candidates on one host that are reached in the same way, and hold the same amounts.
set of int: Arrival;
array[Arrival] of set of Candidate: arrival_candidates;
array[Arrival] of bool: arrival_migrates;
array[Arrival] of bool: arrival_may_wait;

array[Arrival] of int: arrival_size =
  [sum(candidate in arrival_candidates[arrival])(candidate_size[candidate]) | arrival in Arrival];
array[Arrival] of var int: arrivals =
  [sum(candidate in arrival_candidates[arrival])(taken[candidate]) | arrival in Arrival];

set of int: DepartureTime;
array[DepartureTime] of int: departure_seconds;  % since the previous one
array[DepartureTime] of set of Arrival: departure_arrivals;
array[DepartureTime] of set of Candidate: departure_quick;  % staying put, for VMs that could have left by then
array[DepartureTime] of set of Candidate: departure_slow;  % staying put, for the others
array[DepartureTime, Measure] of int: departure_room;  % if every quick VM leaves, and every slow one stays

% How many VMs of each arrival start before each departure time. They are listed one departure time after another.
set of int: Entry = 1..sum(time in DepartureTime)(card(departure_arrivals[time]));
array[DepartureTime] of int: departure_offset;
array[Entry] of var int: on_time =
  [if arrival_may_wait[arrival] then let { var 0..arrival_size[arrival]: vms } in vms else arrivals[arrival] endif
  | time in DepartureTime, arrival in departure_arrivals[time]];

constraint forall(time in DepartureTime, arrival in departure_arrivals[time] where arrival_may_wait[arrival])(
  on_time[departure_offset[time] + arrival] <= arrivals[arrival]);

function var int: held_by_residents(DepartureTime: time, Measure: measure) =
  sum(stay in departure_quick[time])(resting(measure, candidate_vm[stay]) * taken[stay]) +
  sum(stay in departure_slow[time], vm in {candidate_vm[stay]} where amount_now[measure, vm] > amount_next[measure, vm])(
    (amount_now[measure, vm] - amount_next[measure, vm]) * (candidate_size[stay] - taken[stay]));

function int: arrival_amount(Measure: measure, Arrival: arrival) = candidate_amount[measure, min(arrival_candidates[arrival])];

constraint forall(time in DepartureTime, measure in Measure where departure_room[time, measure] < unlimited)(
  let {
    set of Arrival: needy = {arrival | arrival in departure_arrivals[time] where arrival_amount(measure, arrival) > 0};
    var int: held = held_by_residents(time, measure);
    int: excess = max(0, ub(held) - departure_room[time, measure]);
    % A host may stay overloaded for as long as nothing arrives that needs what it lacks.
    var int: admits =
      if excess = 0 then 1
      else
        let {
          var 0..1: any_arrival;
          constraint forall(arrival in needy)(on_time[departure_offset[time] + arrival] <= arrival_size[arrival] * any_arrival);
        } in any_arrival
      endif;
  } in
  held + sum(arrival in needy)(arrival_amount(measure, arrival) * on_time[departure_offset[time] + arrival])
    <= departure_room[time, measure] + excess * (1 - admits));

function var int: wait_for_room(array[int] of var int: early, array[int] of var int: all, bool: of_migrations) =
  sum(time in DepartureTime, arrival in departure_arrivals[time]
      where arrival_may_wait[arrival] /\ arrival_migrates[arrival] = of_migrations)(
    departure_seconds[time] * (all[arrival] - early[departure_offset[time] + arrival]));

var int: migrations_wait_for_room = wait_for_room(on_time, arrivals, true);
var int: starts_wait_for_room = wait_for_room(on_time, arrivals, false);
