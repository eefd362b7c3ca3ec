% The flow model: how many VMs of each size leave and reach each host in each period.
%
% It does not say which VM goes where, so it has no variable for a pair of a VM and a host, and can afford to follow
% room and migration slots through time. Each action counts as starting when its period does, and each VM as the
% smallest of its stream, so no plan costs less than this model's optimum.

include "flow/actions.mzn";
include "flow/room.mzn";
include "flow/slots.mzn";
include "flow/affinity.mzn";

% A job's suspends start together, so one VM that migrates first holds them all up.
set of int: Job;
array[Job] of int: job_size;
array[Job] of set of Departure: job_departures;

function var int: hold_up(Job: job) =
  let {
    var 0..max(departure in job_departures[job])(departure_until[departure]): seconds;
    constraint forall(departure in job_departures[job])(seconds >= departure_cost(departure));
  } in seconds;

% What the stops and suspends cost if nothing holds them up.
int: fixed_cost;

var int: cost :: add_to_output = fixed_cost +
  sum(departure in Departure, period in Period)(
    (period_start[period] + departure_seconds[departure]) * leaving[departure, period]) +
  sum(arrival in Arrival where arrival_way[arrival] != Migration, period in Period)(
    (period_start[period] + arrival_seconds[arrival]) * arriving[arrival, period]) +
  sum(job in Job)(job_size[job] * hold_up(job)) +
  sum(line in Line)(unseen_wait(line));

% A cost over this is of no interest.
int: cost_limit;
constraint if cost_limit < unlimited then cost <= cost_limit else true endif;

solve minimize cost;
