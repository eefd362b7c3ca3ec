% Tasks that share something bounded: room on a host, bandwidth on a link, slots for migrations.
% A task that does not take place has an amount of 0.

include "cumulative.mzn";

% The amounts that are held at any one time never exceed `room`.
predicate never_exceed(array[int] of var int: since, array[int] of var int: seconds, array[int] of var int: amount, int: room) =
  if sum(each in amount)(ub(each)) > room then cumulative(since, seconds, amount, room) else true endif;

% The same where the tasks that are there from the outset may overfill the room. Then nothing is admitted until
% enough of them have gone. A phantom task stands for that: the room is enlarged by the excess, and the phantom takes
% the excess away again from the moment of the first admission.
predicate admissions_fit(
  array[int] of var int: since, array[int] of var int: seconds, array[int] of var int: amount,
  array[int] of var bool: admitted, int: held_at_outset, int: room
) =
  if held_at_outset <= room then never_exceed(since, seconds, amount, room)
  else
    let { var Time: first_admission } in
    forall(task in index_set(since))(admitted[task] -> first_admission <= since[task]) /\
    never_exceed(since ++ [first_admission], seconds ++ [horizon], amount ++ [held_at_outset - room], held_at_outset)
  endif;
