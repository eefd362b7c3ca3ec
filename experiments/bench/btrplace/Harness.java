import java.io.File;
import org.btrplace.json.JSON;
import org.btrplace.model.Instance;
import org.btrplace.model.constraint.SatConstraint;
import org.btrplace.plan.DefaultReconfigurationPlan;
import org.btrplace.plan.ReconfigurationPlan;
import org.btrplace.plan.ReconfigurationPlanChecker;
import org.btrplace.plan.event.Action;
import org.btrplace.scheduler.choco.ChocoScheduler;
import org.btrplace.scheduler.choco.DefaultChocoScheduler;

/**
 * Runs BtrPlace for the benchmark.
 *
 * <pre>
 * solve INSTANCE PLAN DEADLINE_EPOCH_MS REPAIR OPTIMISE   writes the plan; exit status 4 if there is none
 * check INSTANCE PLAN                                     exit status 1 if BtrPlace's checker refuses the plan
 * </pre>
 */
public class Harness {
  public static void main(String[] args) {
    Instance instance = JSON.readInstance(new File(args[1]));
    File plan = new File(args[2]);
    if (args[0].equals("check")) {
      check(instance, JSON.readReconfigurationPlan(plan));
    } else {
      solve(instance, plan, Long.parseLong(args[3]), Boolean.parseBoolean(args[4]), Boolean.parseBoolean(args[5]));
    }
  }

  private static void solve(Instance instance, File output, long deadlineMs, boolean repair, boolean optimise) {
    ChocoScheduler scheduler = new DefaultChocoScheduler();
    scheduler.doRepair(repair);
    scheduler.doOptimize(optimise);
    // It counts whole seconds, and 0 would mean no limit. Rounding up favours it.
    scheduler.setTimeLimit((int) Math.max(1, Math.ceil((deadlineMs - System.currentTimeMillis()) / 1000.0)));
    scheduler.addSolutionListener((problem, plan) -> {
      long cost = plan.getActions().stream()
          .filter(action -> action.getEnd() > action.getStart())
          .mapToLong(Action::getEnd)
          .sum();
      System.err.printf("{\"stage\":\"search\",\"score\":%d,\"epochMs\":%d}%n", cost, System.currentTimeMillis());
    });
    ReconfigurationPlan plan = scheduler.solve(instance);
    if (plan == null) System.exit(4);
    JSON.write(plan, output);
  }

  private static void check(Instance instance, ReconfigurationPlan read) {
    // Replayed on the instance's own model, so that a plan cannot bring a more convenient one.
    ReconfigurationPlan plan = new DefaultReconfigurationPlan(instance.getModel());
    read.forEach(plan::add);
    if (!plan.isApplyable()) throw new IllegalStateException("the plan cannot be applied");
    ReconfigurationPlanChecker checker = new ReconfigurationPlanChecker();
    for (SatConstraint constraint : instance.getSatConstraints()) checker.addChecker(constraint.getChecker());
    checker.check(plan);
  }
}
