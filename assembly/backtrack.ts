// The fuller search, for a request whose parts compete and that the greedy match has refused. It
// tries the siblings in other orders, which is quick at any size, and then every choice of vertices.
import { budget, claims, dropClaim, addClaim, settle } from './claims';
import { filter, rowsBetween } from './filter';
import { mark, rollBack, take } from './ledger';
import { fill, match } from './matcher';
import { search, Strategy, Verdict } from './search';
import { Kind, Step } from './step';
import { BLOCK_SHIFT, Table, tables } from './table';

/** Enough for every order of three siblings, and for each of eight to go first. */
const MOST_ORDERS = 16;
/** About how many rows and blocks a search may look at. */
const MOST_STEPS = 100_000;
/** Each goal may be a few frames of the stack. */
const MOST_GOALS = 1000;

/** So many more of a step, beneath a vertex and in rows from `from` on; and then `next`. */
@final
class Goal {
  step: Step | null = null;
  scope: Table | null = null;
  row: i32 = 0;
  count: f64 = 0;
  from: i32 = 0;
  next: Goal | null = null;
}

/** A stack whose entries are used again, since the core collects garbage only rarely. */
const goals: Goal[] = [];
let goalCount = 0;

export function searchFurther(request: Step): Verdict {
  if (!request.competes) return Verdict.NoFit;
  const root = tables[0];
  root.watch();
  const hash = root.blockHashes[0];
  if (request.lastVerdict == Verdict.Fits || request.lastSearchedAt != hash) {
    request.lastVerdict = searchAfresh(request);
    request.lastSearchedAt = hash;
  }
  return request.lastVerdict;
}

function searchAfresh(request: Step): Verdict {
  if (!filter(request, 0, 1) || !partsFitAlone(request)) return Verdict.NoFit;
  const orders = request.width < 3 ? request.width : min(2 * request.width, MOST_ORDERS);
  // Two siblings have only one other order, which starts at the second.
  for (let order = 1; order < orders; order++) {
    if (match(request, Strategy.First, request.width == 2 ? 2 : order)) return Verdict.Fits;
  }
  budget.steps = MOST_STEPS;
  if (solveChildren(request, tables[0], 0, null)) return Verdict.Fits;
  return budget.steps < 0 ? Verdict.GaveUp : Verdict.NoFit;
}

/** A busy cluster usually lacks room for one part, and that needs no search. */
function partsFitAlone(request: Step): bool {
  const start = mark();
  search.begin(Strategy.First, 1, 0);
  for (let i = 0; i < request.children.length; i++) {
    const part = request.children[i];
    if (part.competes) continue;
    const got = fill(part, tables[0], 0, part.least, part.least);
    rollBack(start);
    if (got < part.least) return false;
  }
  return true;
}

function pushGoal(
  step: Step,
  scope: Table,
  row: i32,
  count: f64,
  from: i32,
  next: Goal | null,
): Goal {
  if (goalCount == goals.length) goals.push(new Goal());
  if (goalCount >= MOST_GOALS) budget.steps = -1;
  const goal = goals[goalCount++];
  goal.step = step;
  goal.scope = scope;
  goal.row = row;
  goal.count = count;
  goal.from = from;
  goal.next = next;
  return goal;
}

/** Meets a list of goals, each with its least count, or takes nothing. */
function solve(goal: Goal | null): bool {
  if (--budget.steps < 0) return false;
  if (!goal) return settle(tables[0], 0);
  const step = goal.step!;
  const scope = goal.scope!;
  if (step.kind == Kind.Copies) return solveOne(goal, scope, goal.row);

  const span = scope.spans[step.table.id];
  if (!span) return false;
  const from = max(span.from[goal.row], goal.from);
  const to = span.to[goal.row];
  if (step.kind == Kind.Amount) {
    addClaim(step, from, to);
    const isSolved = claimsFit(scope, goal.row) && solve(goal.next);
    dropClaim();
    return isSolved;
  }

  for (let block = from >> BLOCK_SHIFT; block << BLOCK_SHIFT < to; block++) {
    for (let rows = filter(step, block, rowsBetween(block, from, to)); rows; rows &= rows - 1) {
      if (solveOne(goal, step.table, (block << BLOCK_SHIFT) + ctz(rows))) return true;
      if (budget.steps < 0) return false;
    }
    budget.steps--;
  }
  return false;
}

/** Puts one of a goal's copies in a vertex, and goes on with the others. */
function solveOne(goal: Goal, table: Table, row: i32): bool {
  const step = goal.step!;
  const goalsBefore = goalCount;
  // Copies are alike, so it is enough to try them in the order of their rows.
  const from = step.kind == Kind.Distinct ? row + 1 : row;
  const next =
    goal.count > 1
      ? pushGoal(step, goal.scope!, goal.row, goal.count - 1, from, goal.next)
      : goal.next;
  const isSolved = step.exclusive
    ? solveHolding(step, row, next)
    : solveChildren(step, table, row, next);
  goalCount = goalsBefore;
  return isSolved;
}

function solveChildren(step: Step, scope: Table, row: i32, next: Goal | null): bool {
  const goalsBefore = goalCount;
  for (let i = step.children.length - 1; i >= 0; i--) {
    next = pushGoal(step.children[i], scope, row, step.children[i].least, 0, next);
  }
  const isSolved = solve(next);
  goalCount = goalsBefore;
  return isSolved;
}

/** The children of an exclusive vertex compete only with each other, so they are a search of their own. */
function solveHolding(step: Step, row: i32, next: Goal | null): bool {
  const start = mark();
  const outerFirst = claims.first;
  claims.first = claims.count;
  const holds = solveChildren(step, step.table, row, null);
  claims.first = outerFirst;
  rollBack(start);
  if (!holds) return false;

  take(step.table.id, row, 1, 1);
  if (claimsFit(step.table, row) && solve(next)) return true;
  rollBack(start);
  return false;
}

function claimsFit(scope: Table, row: i32): bool {
  const start = mark();
  const fits = settle(scope, row);
  rollBack(start);
  return fits;
}
