% Room on each host at the end of each period. An arrival takes it when it starts, and a departure frees it when it ends.

set of int: Measure;
array[Stream, Measure] of int: stream_amount;
array[Departure, Measure] of int: departure_holds;  % during the plan
array[Departure, Measure] of int: departure_frees;  % in the end state

% If no VM migrates, starts or resumes. In the last period it is that of the end state.
array[Host, Period, Measure] of int: room;

test lasts(int: until, Period: period) = until >= if period = last then unlimited else period_start[period + 1] endif;

% Fractions of a large VM would fit wherever there is a little room. So the constraint is also stated in whole units of
% such a VM's amount, by mixed-integer rounding. That rules no solution out, and speeds proofs. A unit of 1 changes nothing.
array[Measure] of set of int: units;

constraint forall(host in Host, period in Period, measure in Measure, free in [room[host, period, measure]] where free < unlimited,
    unit in {1} union units[measure] where unit = 1 \/ (free > 0 /\ free mod unit > 0))(
  let {
    int: rest = free mod unit;
    int: shortfall = unit - rest;
    set of Arrival: needy = {arrival | arrival in arrivals_on[host]
      where stream_amount[arrival_stream[arrival], measure] > rest /\ lasts(stream_until[arrival_stream[arrival]], period)};
    % A host may stay overloaded for as long as nothing arrives that needs what it lacks.
    var int: tolerated =
      if free >= 0 \/ period = last then 0
      else
        let {
          var 0..1: is_shut;
          constraint forall(arrival in needy)(
            sum(earlier in 1..period)(arriving[arrival, earlier]) <= arrival_most[arrival] * (1 - is_shut));
        } in -free * is_shut
      endif;
  } in
  sum(arrival in needy, amount in [stream_amount[arrival_stream[arrival], measure]],
      taken in [shortfall * (amount div unit) + max(0, amount mod unit - rest)], earlier in 1..period)(
    taken * arriving[arrival, earlier]) -
  sum(departure in departures_from[host] where lasts(departure_until[departure], period),
      amount in [if period = last then departure_frees[departure, measure] else departure_holds[departure, measure] endif],
      freed in [shortfall * (amount div unit) + min(shortfall, amount mod unit)],
      earlier in 1..over_by[departure_duration[departure], period])(
    freed * leaving[departure, earlier])
  <= shortfall * (free div unit) + tolerated);
