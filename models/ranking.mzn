% How the planner steers a solve. None of this is part of the problem: an exported model has no limit, and weighs the
% score alone.

% What is known already: no plan scores less than the floor, and one over the limit is of no interest.
int: score_floor;
int: score_limit;

% Where cost breaks ties, one point of score outweighs any cost.
int: score_weight;
int: cost_weight;

function var int: ranking(var int: score, var int: cost) :: promise_total =
  let {
    constraint if score_floor > 0 then redundant_constraint(score >= score_floor) else true endif;
    constraint if score_limit < unlimited then score <= score_limit else true endif;
  } in
  if cost_weight = 0 then score else score_weight * score + cost_weight * cost endif;
