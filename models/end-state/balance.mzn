% The `balance` objective: the weighted sum of each gauge's standard deviation over the hosts.
%
% A standard deviation s of n differences d from their mean is the least s for which sum(d * d / s) <= n * s. Each d * d / s
% is at least 2 * k * d - k * k * s for every slope k, and equal to it at k = d / s. So a grid of slopes makes the objective
% linear. It errs only downwards, as does all rounding here, so the optimum is a bound on the true score.

int: max_moves;

int: score_per_point = 100;
int: fineness;  % the units in which use is counted, for each unit of score
int: slope_steps;  % slopes are whole multiples of one over this

% A gauge is something that hosts use a share of. Its weight is already in its amounts.
set of int: Gauge;
array[Gauge] of set of Place: gauge_hosts;
array[Gauge, Candidate] of int: candidate_use;
array[Gauge] of int: most_use;
array[Gauge] of int: rounding_error;  % the most by which a host's difference from the mean can be off

% What `secondsPerPoint` charges for the migration to a candidate.
array[Candidate] of int: candidate_toll;

function var int: deviation_of(Gauge: gauge) =
  let {
    set of Place: hosts = gauge_hosts[gauge];
    int: n = card(hosts);
    int: most = most_use[gauge];
    array[int] of var 0..most: use =
      [sum(candidate in candidates_on({host}))(candidate_use[gauge, candidate] * taken[candidate]) | host in hosts];
    var 0..most: mean;
    array[1..n] of var 0..most: difference;
    array[1..n] of var 0..n * most: square;
    var 0..most: result;
    constraint n * mean <= sum(use) /\ sum(use) < n * mean + n;
    constraint forall(host in 1..n)(
      difference[host] >= use[host] - mean - rounding_error[gauge] /\
      difference[host] >= mean - use[host] - rounding_error[gauge] /\
      forall(k in 1..ceil(slope_steps * sqrt(n - 1)))(
        slope_steps * slope_steps * (square[host] + 1) >= 2 * k * slope_steps * difference[host] - k * k * result));
    constraint sum(square) <= n * result;
  } in result;

array[Gauge] of var int: deviation = [deviation_of(gauge) | gauge in Gauge];

% Once the VMs have their hosts, halving finds each deviation without a wrong turn. Left to its default order, a solver that
% does not learn tries the values one by one, and finds no solution even for four VMs.
ann: settle_deviations = int_search(deviation, input_order, indomain_split);

% Rounded to the nearest whole score, with a unit spared for each deviation's own rounding.
function var int: unevenness() =
  let {
    var int: total = sum(deviation) +
      sum(candidate in Candidate where candidate_toll[candidate] > 0)(candidate_toll[candidate] * taken[candidate]);
    var 0..ub(total) div fineness + 1: rounded;
    constraint 2 * fineness * rounded + fineness >= 2 * (total - card(Gauge));
  } in rounded;
