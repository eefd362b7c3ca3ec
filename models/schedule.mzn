% The schedule model: where every VM goes, by which route, and when.
%
% This is the complete definition of the planning problem. Its solutions are exactly the valid plans in which no VM
% migrates more than twice.

include "end-state.mzn";
include "ranking.mzn";
include "schedule/actions.mzn";
include "schedule/sharing.mzn";
include "schedule/room.mzn";
include "schedule/network.mzn";
include "schedule/power.mzn";
include "schedule/affinity.mzn";
include "schedule/order.mzn";
include "schedule/search.mzn";

% The actions lead to a viable end state.
function var int: final_place(Vm: vm) = if suspends(vm) then image_store[vm] else host_on[vm, Last] endif;

taken = [bool2int(final_place(candidate_vm[candidate]) = candidate_place[candidate]) | candidate in Candidate];

constraint forall(vm in Vm where will_run(vm) \/ suspends(vm))(
  final_place(vm) in {candidate_place[candidate] | candidate in candidates_of[vm]});

% An action that does not take place ends at 0.
array[int] of var int: ends =
  [migration_end[vm, leg] | vm in Vm, leg in Migration] ++ change_end ++ [switch_end[place] | place in Switchable];

constraint if max_moves < unlimited then
  sum(vm in Vm, leg in Migration)(migrates[vm, leg]) <= max_moves else true endif;

var int: cost = sum(ends);

int: earliest_finish;  % no plan counts as shorter

var int: score :: add_to_output = penalty +
  if objective = Cost then cost
  elseif objective = Balance then unevenness() + (score_per_point - 1) * penalty
  elseif objective = Makespan then max([earliest_finish] ++ ends)
  else sum(vm in Vm, leg in Migration)(migrates[vm, leg]) endif;

solve :: search_order minimize ranking(score, cost);
