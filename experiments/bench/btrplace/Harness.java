import java.io.File;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import net.minidev.json.JSONArray;
import net.minidev.json.JSONObject;
import net.minidev.json.JSONValue;
import org.btrplace.json.JSON;
import org.btrplace.model.Instance;
import org.btrplace.model.Model;
import org.btrplace.model.Node;
import org.btrplace.model.constraint.Overbook;
import org.btrplace.model.constraint.ResourceCapacity;
import org.btrplace.model.constraint.SatConstraint;
import org.btrplace.model.view.ModelView;
import org.btrplace.model.view.ShareableResource;
import org.btrplace.plan.DefaultReconfigurationPlan;
import org.btrplace.plan.ReconfigurationPlan;
import org.btrplace.plan.ReconfigurationPlanChecker;
import org.btrplace.plan.event.Action;
import org.btrplace.scheduler.UnstatableProblemException;
import org.btrplace.scheduler.choco.ChocoScheduler;
import org.btrplace.scheduler.choco.DefaultChocoScheduler;

/**
 * Runs BtrPlace for the benchmark.
 *
 * <pre>
 * solve INSTANCE DEADLINE_EPOCH_MS REPAIR OPTIMISE   prints the plan; exit status 4 if there is none
 * check INSTANCE PLAN                                exit status 1 if BtrPlace's checker refuses the plan
 * </pre>
 */
public class Harness {
  public static void main(String[] args) throws Exception {
    Instance instance = JSON.readInstance(new File(args[1]));
    if (args[0].equals("check")) {
      check(instance, readPlan(args[2]));
    } else {
      solve(instance, Long.parseLong(args[2]), Boolean.parseBoolean(args[3]), Boolean.parseBoolean(args[4]));
    }
  }

  private static void solve(Instance instance, long deadlineMs, boolean repair, boolean optimise) {
    ChocoScheduler scheduler = new DefaultChocoScheduler();
    scheduler.doRepair(repair);
    scheduler.doOptimize(optimise);
    // It counts whole seconds, and 0 would mean no limit. Rounding up favours it.
    scheduler.setTimeLimit((int) Math.max(1, Math.ceil((deadlineMs - System.currentTimeMillis()) / 1000.0)));
    // Its own objective is not quite our cost, so it is credited with the cheapest of all the plans that it finds.
    List<ReconfigurationPlan> plans = new ArrayList<>();
    scheduler.addSolutionListener((problem, plan) -> {
      plans.add(plan);
      System.err.printf("{\"stage\":\"search\",\"score\":%d}%n", costOf(plan));
    });
    try {
      ReconfigurationPlan last = scheduler.solve(instance);
      if (last != null) plans.add(last);
    } catch (UnstatableProblemException outOfTime) {
      System.err.println(outOfTime.getMessage());
    }
    if (plans.isEmpty()) System.exit(4);
    System.out.println(JSON.toString(Collections.min(plans, Comparator.comparingLong(Harness::costOf))));
  }

  private static long costOf(ReconfigurationPlan plan) {
    return plan.getActions().stream().filter(action -> action.getEnd() > action.getStart()).mapToLong(Action::getEnd).sum();
  }

  /** Later releases, and vmshift, call the host of a boot "on". This one reads only "to". */
  private static ReconfigurationPlan readPlan(String path) throws Exception {
    JSONObject json = (JSONObject) JSONValue.parseWithException(Files.readString(Path.of(path)));
    for (Object item : (JSONArray) json.get("actions")) {
      JSONObject action = (JSONObject) item;
      if (action.get("id").equals("bootVM")) action.putIfAbsent("to", action.get("on"));
    }
    return JSON.readReconfigurationPlan(new StringReader(json.toJSONString()));
  }

  private static void check(Instance instance, ReconfigurationPlan read) throws Exception {
    // Replayed on the instance's own model, so that a plan cannot bring a more convenient one.
    ReconfigurationPlan plan = new DefaultReconfigurationPlan(instance.getModel());
    read.forEach(plan::add);
    Model result = plan.getResult();
    if (result == null) throw new IllegalStateException("the plan cannot be applied");
    ReconfigurationPlanChecker checker = new ReconfigurationPlanChecker();
    List<SatConstraint> atTheEnd = capacitiesOf(instance);
    for (SatConstraint constraint : instance.getSatConstraints()) {
      // The checker of a discrete resourceCapacity throws on any boot or allocation, so it sees only the end state.
      if (constraint instanceof ResourceCapacity && !constraint.isContinuous()) atTheEnd.add(constraint);
      else checker.addChecker(constraint.getChecker());
    }
    checker.check(plan);
    for (SatConstraint constraint : atTheEnd) {
      if (!constraint.getChecker().endsWith(result)) throw new IllegalStateException("the end breaks " + constraint);
    }
  }

  /** BtrPlace's checker knows only constraints, so the capacities of nodes that are not overbooked become some. */
  private static List<SatConstraint> capacitiesOf(Instance instance) {
    Set<List<Object>> overbooked = new HashSet<>();
    for (SatConstraint constraint : instance.getSatConstraints()) {
      if (!(constraint instanceof Overbook)) continue;
      for (Node node : constraint.getInvolvedNodes()) overbooked.add(List.of(node, ((Overbook) constraint).getResource()));
    }
    List<SatConstraint> capacities = new ArrayList<>();
    for (ModelView view : instance.getModel().getViews()) {
      if (!(view instanceof ShareableResource)) continue;
      ShareableResource resource = (ShareableResource) view;
      String id = resource.getResourceIdentifier();
      for (Node node : instance.getModel().getMapping().getAllNodes()) {
        if (!overbooked.contains(List.of(node, id))) capacities.add(new ResourceCapacity(node, id, resource.getCapacity(node)));
      }
    }
    return capacities;
  }
}
