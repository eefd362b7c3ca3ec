% The placement model: the cheapest viable end state, with no schedule.
%
% Every VM is charged the least that reaching its candidate can cost, so no plan scores less than this model's optimum.
% When all the actions can start at once, that end state is the optimal plan.

include "end-state.mzn";
include "ranking.mzn";
include "placement/waits.mzn";

array[Candidate] of var int: count :: add_to_output = [let { var 0..candidate_size[candidate]: vms } in vms | candidate in Candidate];
taken = count;

% VMs that no constraint or price tells apart are one kind, and are counted instead of named.
set of int: Kind;
array[Kind] of int: kind_size;
array[Kind] of set of Candidate: kind_candidates;

constraint forall(kind in Kind)(sum(candidate in kind_candidates[kind])(taken[candidate]) = kind_size[kind]);

% The least time in which each candidate is reached (0 for staying put), each host switched, and each VM stopped.
array[Candidate] of int: candidate_seconds;
array[Candidate] of bool: candidate_needs_migration;
array[Place] of int: switch_seconds;
array[int] of int: stop_seconds;

var int: cost =
  sum(candidate in Candidate)(candidate_seconds[candidate] * taken[candidate]) +
  sum(host in Switchable)(switch_seconds[host] * switched(host)) +
  sum(stop_seconds) +
  waiting_seconds;

% A kind has one VM under this objective, so each candidate is taken once at most.
function var int: makespan() =
  let {
    var max([0] ++ stop_seconds)..max([0] ++ stop_seconds ++ candidate_seconds ++ switch_seconds): last_end;
    constraint forall(kind in Kind)(last_end >= sum(candidate in kind_candidates[kind])(candidate_seconds[candidate] * taken[candidate]));
    constraint forall(host in Switchable)(last_end >= switch_seconds[host] * switched(host));
  } in last_end;

constraint if max_moves < unlimited then
  sum(candidate in Candidate where candidate_needs_migration[candidate])(taken[candidate]) <= max_moves else true endif;

var int: score :: add_to_output = penalty +
  if objective = Cost then cost
  elseif objective = Balance then unevenness() + (score_per_point - 1) * penalty
  elseif objective = Makespan then makespan()
  else sum(candidate in Candidate where candidate_needs_migration[candidate])(taken[candidate]) endif;

solve
  :: seq_search([
    int_search([taken[candidate] | candidate in sort_by(set2array(Candidate), candidate_seconds)], input_order, indomain_max),
    settle_deviations])
  minimize ranking(score, cost);

array[Place] of var bool: ends_powered :: add_to_output = powered;
