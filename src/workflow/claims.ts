// Keeps runs that have the same outputs apart: one is refused while another is live, and none takes
// what another wrote for its own result.
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { processes } from '../executors/local/processes.ts';
import { exitIn } from '../executors/workdir.ts';
import { hasJournal } from '../history/journal/read.ts';
import { quoted } from '../lib/shell.ts';
import { LOCAL } from '../load/executors.ts';
import { AllotError, messageOf } from '../model/errors.ts';
import { type Claim, ClaimFolder, claimKeyOf } from './claim-files.ts';
import { shortestPath } from './folder.ts';
import { JournalState, type OpenAttempt } from '../history/journal/state.ts';
import { liveDriverOf } from './lock.ts';
import { outputsOf } from './output-paths.ts';
import { createLocator, foldersAbove, holds, realPathOf } from '../load/paths.ts';
import type { Step } from './steps.ts';

/** By how many milliseconds a file server's clock may be behind. */
const SKEW = 3_600_000;

/** For any path, the latest claim on it, within it or above it. */
class ClaimIndex {
  readonly #at = new Map<string, Claim>();
  readonly #within = new Map<string, Claim>();

  constructor(claims: readonly Claim[]) {
    for (const claim of claims.toSorted((a, b) => a.time - b.time))
      for (const key of claim.outputs) {
        this.#at.set(key, claim);
        for (const folder of foldersAbove(key)) this.#within.set(folder, claim);
      }
  }

  latestOn(path: string): Claim | undefined {
    if (this.#at.size === 0) return undefined;
    const key = claimKeyOf(path);
    const claims = [key, ...foldersAbove(key)].map((one) => this.#at.get(one));
    return [...claims, this.#within.get(key)]
      .filter((claim) => claim !== undefined)
      .sort((a, b) => b.time - a.time)[0];
  }
}

export class Claims {
  /** Names this driver's files. */
  readonly id: string = crypto.randomUUID();
  readonly #project: string;
  readonly #runFolder: string;
  readonly #past: JournalState;
  readonly #outputs = new Map<Step, string[]>();
  /** Every folder in which another run may have claimed one of the outputs. */
  #folders: ClaimFolder[] = [];
  readonly #written: ClaimFolder[] = [];
  #others?: ClaimIndex;

  constructor(project: string, runFolder: string, steps: readonly Step[], past: JournalState) {
    this.#project = realPathOf(project);
    this.#runFolder = realPathOf(resolve(runFolder));
    this.#past = past;
    const locate = createLocator(this.#project);
    for (const step of steps)
      if (step.stage.outputs) this.#outputs.set(step, outputsOf(step).map(locate));
    if (this.#outputs.size === 0 && past.outputs.size === 0) return;
    const above = new Set([this.#project]);
    for (const paths of this.#outputs.values())
      for (const folder of paths.flatMap(foldersAbove)) above.add(folder);
    this.#folders = [...[...above].map((project) => ClaimFolder.in(project)), ClaimFolder.ofUser()];
  }

  /** Another run's claim to have begun to write a path after a time, if any. */
  laterOn(path: string, time: number): Claim | undefined {
    const claim = (this.#others ??= this.#readOthers()).latestOn(path);
    return claim && claim.time > time ? claim : undefined;
  }

  /** Says which of a step's outputs another run has begun to write after a time, if any. */
  overwriteOf(step: Step, time: number): string | undefined {
    for (const path of this.#outputs.get(step) ?? []) {
      const claim = this.laterOn(path, time);
      if (claim)
        return `its output ${shortestPath(path)} was overwritten by the run ${shortestPath(claim.run)}`;
    }
    return undefined;
  }

  /**
   * Claims every output, and throws if a live run has one. Of two runs that start together, each
   * writes before it reads, so at least one sees the other.
   */
  async take(warn: (message: string) => void): Promise<void> {
    const outputs = [...this.#outputs.values()].flat();
    const plan = { run: this.#runFolder, outputs: outputs.map(claimKeyOf), time: Date.now() };
    let failure: unknown;
    const announceIn = (folder: ClaimFolder): void => {
      try {
        folder.add(this.id, 'planned', plan);
        this.#written.push(folder);
      } catch (error) {
        failure = error;
      }
    };
    announceIn(ClaimFolder.in(this.#project));
    if (failure ?? outputs.some((path) => !holds(this.#project, path)))
      announceIn(ClaimFolder.ofUser());
    if (this.#written.length === 0)
      warn(`other runs cannot be told of this one's outputs: ${messageOf(failure)}`);

    try {
      for (const folder of this.#folders.filter(({ exists }) => exists))
        for (const driver of folder.drivers('planned'))
          if (driver !== this.id) await this.#giveWayTo(driver, folder, outputs);
    } catch (error) {
      this.release();
      throw error;
    }
  }

  /** Call it before an attempt changes anything at these paths. */
  note(attempt: string, paths: readonly string[]): void {
    if (paths.length === 0) return;
    const outputs = paths.map(claimKeyOf);
    const claim = { run: this.#runFolder, outputs, time: Date.now(), attempt };
    for (const folder of this.#written) folder.add(this.id, 'started', claim);
  }

  /** Call it once none of this driver's attempts runs. */
  release(): void {
    for (const folder of this.#written) folder.removePlanned(this.id);
  }

  #readOthers(): ClaimIndex {
    const { starts, claims: own } = this.#past;
    return new ClaimIndex(
      this.#folders
        .filter(({ exists }) => exists)
        .flatMap((folder) =>
          folder
            .drivers('started', starts[0]!.time - SKEW)
            .flatMap((driver) => (own.has(driver) ? [] : folder.read(driver, 'started'))),
        ),
    );
  }

  async #giveWayTo(driver: string, folder: ClaimFolder, outputs: readonly string[]): Promise<void> {
    const [plan] = folder.read(driver, 'planned');
    const shared = plan && firstClaimed([plan], outputs);
    if (!shared) return;
    const run = shortestPath(plan.run);
    const stop = `stop it with: allot cancel ${quoted(run)}`;

    const isHere = plan.run === this.#runFolder;
    const live = isHere ? undefined : liveDriverOf(plan.run);
    if (live)
      throw new AllotError(
        'run-folder',
        `the run ${run} has the output ${shared.output} too, and is being driven by ${live}. Let it end, or ${stop}`,
      );

    const { open } = isHere
      ? this.#past
      : hasJournal(plan.run)
        ? await JournalState.read(plan.run)
        : new JournalState();
    const local = localAttempts();
    const running = folder
      .read(driver, 'started')
      .filter(
        ({ attempt = '' }) => local.has(attempt) || mayRunElsewhere(open.get(attempt), plan.run),
      );
    if (running.length === 0) return folder.removePlanned(driver);
    const busy = firstClaimed(running, outputs);
    if (!busy || (isHere && this.#past.claims.has(driver))) return;
    const { attempt = '' } = busy.claim;
    const fix = open.has(attempt)
      ? `Go on with that run by --resume --dir ${quoted(run)}, or ${stop}`
      : `That run's journal is gone, so let it end, or stop process ${local.get(attempt)} and its children.`;
    throw new AllotError(
      'run-folder',
      `a task of the run ${run} is still writing ${busy.output}, though its driver has ended. ${fix}`,
    );
  }
}

function firstClaimed(
  claims: readonly Claim[],
  outputs: readonly string[],
): { output: string; claim: Claim } | undefined {
  const index = new ClaimIndex(claims);
  const path = outputs.find((one) => index.latestOn(one));
  return path === undefined
    ? undefined
    : { output: shortestPath(path), claim: index.latestOn(path)! };
}

/** For each attempt that has processes on this machine, the first of them. */
function localAttempts(): Map<string, number> {
  const attempts = new Map<string, number>();
  for (const pid of processes.list()) {
    const id =
      processes.variableOf(pid, 'ALLOT_ATTEMPT_ID').value ??
      /allot:([\w.-]+):/.exec(processes.commandLineOf(pid))?.[1];
    if (id && !attempts.has(id)) attempts.set(id, pid);
  }
  return attempts;
}

/** What this machine cannot see is taken to run until it has written its exit status. */
function mayRunElsewhere(open: OpenAttempt | undefined, run: string): boolean {
  if (!open || (open.start.executor === LOCAL && open.hostname === hostname())) return false;
  return !exitIn(join(run, open.start.workdir));
}
