// Which plugins a host has: setting them up, changing them while it runs, and closing them.
import type { AllotError } from '../model/errors.ts';
import type { TraceRecord } from '../model/record.ts';
import { checkOrder } from '../plugin/compatibility.ts';
import type { Plugin, PluginContext } from '../plugin/define.ts';
import type { Run, RunStatus } from '../plugin/events.ts';
import type { Deadline } from '../plugin/guard.ts';
import { Hooks } from '../plugin/hooks.ts';
import { install, type Installed } from '../plugin/install.ts';
import { isSamePlugin, standsFor } from '../plugin/origin.ts';
import type { AttemptMachine, HostContext } from './attempt.ts';

interface Setting extends Pick<HostContext, 'hooks' | 'observers' | 'open' | 'scheduler'> {
  readonly deadline: Deadline;
  /** The default `history` is the host's. */
  readonly contextFor: (plugin: Plugin, history?: readonly TraceRecord[]) => PluginContext;
  /** The run starts when it is first asked for. */
  readonly run: () => Run;
}

export class Policy {
  readonly #host: Setting;
  #installed: readonly Installed[] = [];
  #lastChange: Promise<unknown> = Promise.resolve();
  /** Plugins that have left, and are closed once what they reserved has come back. */
  readonly #lingering = new Set<Promise<unknown>>();

  constructor(host: Setting) {
    this.#host = host;
  }

  /** Changes take turns. If one fails, the plugins are as they were. */
  set(plugins: readonly Plugin[], history?: readonly TraceRecord[]): Promise<void> {
    const change = this.#lastChange.then(() => this.#change(plugins, history));
    this.#lastChange = change.catch(() => {});
    return change;
  }

  /** Stops waiting for the hooks that have yet to answer, whose deadlines would keep the process alive. */
  abandonHooks(): void {
    for (const giveUp of this.#host.deadline.pending ?? []) giveUp();
  }

  /** Call it once the attempts have given back what they reserved, and before `close`. */
  async settled(): Promise<void> {
    await this.#host.observers.silence();
    await Promise.all(this.#lingering);
  }

  async close(status?: RunStatus): Promise<void> {
    const { observers, run, deadline } = this.#host;
    this.abandonHooks();
    try {
      await observers.close(run(), deadline.clock.now(), status);
    } finally {
      for (const { tenure } of this.#installed) tenure.end();
    }
  }

  async #change(plugins: readonly Plugin[], history?: readonly TraceRecord[]): Promise<void> {
    const { hooks, open, scheduler, deadline } = this.#host;
    checkOrder(plugins);
    const old = this.#installed;
    const next = await this.#setUp(plugins, history);
    const joining = next.filter((one) => !old.includes(one));
    const leaving = old.filter((one) => !next.includes(one));

    this.#installed = next;
    hooks.setPlugins(next);
    hooks.clear('onStart');
    const answered = hooks.answered();
    const machines = [...open];
    // No attempt gets a turn until all are sized again, and the new plugins know what runs.
    scheduler.together(() => {
      const newcomers = new Hooks(deadline, joining);
      for (const machine of machines) {
        for (const one of leaving) machine.lease?.endWatch(one);
        machine.introduceTo(newcomers);
      }
      for (const machine of machines) machine.onPolicy();
    });
    if (leaving.length === 0) return;

    await answered;
    await Promise.all(leaving.map(async (one) => this.#dismiss(one, machines)));
  }

  /** Gives the whole list, in which those that are new have been set up and told of the start. */
  async #setUp(plugins: readonly Plugin[], history?: readonly TraceRecord[]): Promise<Installed[]> {
    const { observers, deadline, contextFor, run } = this.#host;
    const staying = this.#staying(plugins);
    const [all, joining]: [Installed[], Installed[]] = [[], []];
    try {
      for (const [at, plugin] of plugins.entries()) {
        const one = staying[at] ?? (await install(plugin, contextFor(plugin, history), deadline));
        all.push(one);
        if (!staying[at]) joining.push(one);
      }
      await observers.start(run(), new Hooks(deadline, joining));
      return all;
    } catch (error) {
      // Those that were set up may have opened files and ports. The first error is the one to tell.
      await this.#close(joining, 'failed');
      throw error;
    }
  }

  /** For each plugin, the installed one that stays for it, if any. None stays for two. */
  #staying(plugins: readonly Plugin[]): (Installed | undefined)[] {
    const free = new Set(this.#installed);
    const take = (matches: (one: Installed) => boolean): Installed | undefined => {
      const found = [...free].find(matches);
      if (found) free.delete(found);
      return found;
    };
    return plugins
      .map((plugin) => take((one) => isSamePlugin(one.plugin, plugin)))
      .map((same, at) => same ?? take((one) => standsFor(one.plugin, one.taps, plugins[at]!)));
  }

  /** What it has reserved for a running attempt is in use until that ends, which nobody should wait for. */
  #dismiss(leaver: Installed, machines: readonly AttemptMachine[]): Promise<void> | undefined {
    const { observers, scheduler } = this.#host;
    const close = async (): Promise<void> => {
      await observers.caughtUp();
      observers.inBackground(await this.#close([leaver]));
    };
    const held = machines.flatMap((machine) => machine.whenReleased(leaver.plugin.name) ?? []);
    if (held.length === 0) return close();
    scheduler.together(() => leaver.tenure.stopOrdering());
    const closed: Promise<unknown> = Promise.all(held)
      .then(close)
      .then(() => this.#lingering.delete(closed));
    this.#lingering.add(closed);
    return undefined;
  }

  /** Closes some plugins of a host that goes on, and gives their errors. */
  async #close(some: readonly Installed[], status?: RunStatus): Promise<AllotError[]> {
    const { observers, scheduler, deadline, run } = this.#host;
    const summary = observers.summaryOf(run(), deadline.clock.now(), status);
    const errors = await new Hooks(deadline, some).notify('onClose', summary);
    scheduler.together(() => some.forEach(({ tenure }) => tenure.withdraw()));
    return errors;
  }
}
