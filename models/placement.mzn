% The placement model: the cheapest viable end state, with no schedule.
%
% Every VM is charged the least that reaching its berth can cost, so no plan scores less than this model's optimum.
% When all the actions can start at once, that end state is the optimal plan.

include "end-state.mzn";
include "placement/waits.mzn";

array[Berth] of var int: count :: add_to_output = [let { var 0..berth_size[berth]: vms } in vms | berth in Berth];
taken = count;

% VMs that no constraint or price tells apart are one kind, and are counted instead of named.
set of int: Kind;
array[Kind] of int: kind_size;
array[Kind] of set of Berth: kind_berths;

constraint forall(kind in Kind)(sum(berth in kind_berths[kind])(taken[berth]) = kind_size[kind]);

% The least time in which each berth is reached (0 for staying put), each host switched, and each VM stopped.
array[Berth] of int: berth_seconds;
array[Berth] of bool: berth_needs_migration;
array[Place] of int: switch_seconds;
array[int] of int: stop_seconds;

var int: cost =
  sum(berth in Berth)(berth_seconds[berth] * taken[berth]) +
  sum(host in Switchable)(switch_seconds[host] * switched(host)) +
  sum(stop_seconds) +
  waiting_seconds;

% A kind has one VM under this objective, so each berth is taken once at most.
function var int: makespan() =
  let {
    var max([0] ++ stop_seconds)..max([0] ++ stop_seconds ++ berth_seconds ++ switch_seconds): last_end;
    constraint forall(kind in Kind)(last_end >= sum(berth in kind_berths[kind])(berth_seconds[berth] * taken[berth]));
    constraint forall(host in Switchable)(last_end >= switch_seconds[host] * switched(host));
  } in last_end;

var int: score :: add_to_output = penalty +
  if objective = Cost then cost
  elseif objective = Makespan then makespan()
  else sum(berth in Berth where berth_needs_migration[berth])(taken[berth]) endif;

% Only end states that might lead to a better plan than the best one known are of interest.
int: score_limit;
constraint if score_limit < unlimited then score <= score_limit else true endif;

% Cost breaks ties between equal scores: one point of score outweighs any cost.
int: score_weight;

solve
  :: int_search([taken[berth] | berth in sort_by(set2array(Berth), berth_seconds)], input_order, indomain_max)
  minimize if objective = Cost then score else score_weight * score + cost endif;

array[Place] of var bool: ends_powered :: add_to_output = powered;
