% Soft wishes. They add to the score, whatever the objective.

% For a VM that ends on a host which it would rather avoid.
array[Candidate] of int: candidate_penalty;

% `traffic`: two VMs that talk pay for every link between their hosts.
set of int: Conversation;
array[Conversation] of Vm: speaker;
array[Conversation] of Vm: listener;
array[Conversation] of int: penalty_per_link;
array[Segment, Segment] of int: links_between;

function var int: ends_in(Vm: vm, Segment: segment) =
  sum(candidate in candidates_of[vm] where segment_of[candidate_place[candidate]] = segment)(taken[candidate]);

% The links between two VMs are those from the speaker's segment to wherever the listener ends.
function var int: distance(Vm: one, Vm: other) =
  let {
    int: farthest = max(links_between);
    var 0..farthest: links;
    constraint forall(near in {segment_of[candidate_place[candidate]] | candidate in candidates_of[one]})(
      let { var int: from_near = sum(far in Segment)(links_between[near, far] * ends_in(other, far)) } in
      links >= from_near - farthest * (1 - ends_in(one, near)) /\
      links <= from_near + farthest * (1 - ends_in(one, near)));
  } in links;

var int: penalty = soft_rule_penalty +
  sum(candidate in Candidate where candidate_penalty[candidate] > 0)(candidate_penalty[candidate] * taken[candidate]) +
  sum(pair in Conversation)(penalty_per_link[pair] * distance(speaker[pair], listener[pair]));
