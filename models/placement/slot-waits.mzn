% Waiting for a slot, under a limit on simultaneous migrations.

% To leave. A queue holds the VMs that take at least so many seconds to migrate. The first `slots` of those that leave
% do not wait, the next `slots` wait one turn, and so on. Only a VM's position in the queue matters, and not its start.
set of int: Queue;
int: slots;
array[Queue] of int: queue_size;
array[Queue] of set of Candidate: queue_stays;
array[Queue] of int: queue_turn_seconds;  % beyond the turn of the queue of quicker VMs that includes this one

function var int: leavers(int: vms, set of Candidate: stays) = vms - sum(stay in stays)(taken[stay]);

function var int: turns_waited(Queue: queue) =
  let {
    var int: length = leavers(queue_size[queue], queue_stays[queue]);
    var 0..queue_size[queue] * queue_size[queue] div slots: turns;
    constraint forall(round in 1..queue_size[queue] div slots)(
      turns >= round * length - slots * round * (round + 1) div 2);
  } in turns;

% A host is powered off after the last of its queue, and not merely after the longest.
array[Place] of int: shutdown_wait_seconds;

var int: wait_to_leave =
  sum(queue in Queue)(queue_turn_seconds[queue] * turns_waited(queue)) +
  sum(host in Switchable where shutdown_wait_seconds[host] > 0)(shutdown_wait_seconds[host] * switched(host));

% To arrive, in an estimate only. A rush is the migrations to one host that are expected to be under way at one time.
% Each that finds no slot, beside those with which the host's own VMs leave, waits.
set of int: Rush;
array[Rush] of set of Candidate: rush_arrivals;
array[Rush] of set of Candidate: rush_stays;
array[Rush] of int: rush_residents;  % how many VMs those serve, with the ones that cannot stay
array[Rush] of int: rush_seconds;

function var int: turned_away(Rush: rush) =
  let {
    int: most = sum(candidate in rush_arrivals[rush])(candidate_size[candidate]);
    var int: arriving = sum(candidate in rush_arrivals[rush])(taken[candidate]);
    var int: leaving = leavers(rush_residents[rush], rush_stays[rush]);
    var 0..most: vms;
  } in
  if rush_residents[rush] <= slots then let { constraint vms >= arriving + leaving - slots } in vms
  else
    % The VMs that queue to leave have paid for that already.
    let {
      var 0..1: is_full;
      constraint vms >= arriving + leaving - slots - (rush_residents[rush] - slots) * is_full;
      constraint vms >= arriving - slots * (1 - is_full);
    } in vms
  endif;

var int: wait_to_arrive = sum(rush in Rush)(rush_seconds[rush] * turned_away(rush));
