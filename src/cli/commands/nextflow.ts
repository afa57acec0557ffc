import { spawn } from 'node:child_process';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { invalid } from '../../model/errors.ts';
import { masked } from '../../model/secrets.ts';
import { type EngineFlags, loadEnginePolicy } from '../engine-policy.ts';
import { cannotRunNextflow, installNextflowPlugin } from '../nextflow-plugin.ts';
import { printLines } from '../print.ts';

interface NextflowFlags extends EngineFlags {
  printEnv?: boolean;
}

/** With one of these, Nextflow returns before it has started a pipeline. */
const RETURNS_EARLY = ['-bg', '-h', '-help', '--help'];

/** These start the pipeline on another machine, and pass on none of the variables that load allot. */
const RUNS_ELSEWHERE = ['kuberun', 'launch'];

export default async function nextflow(
  args: string[],
  { printEnv, ...flags }: NextflowFlags,
  command: Command,
): Promise<number> {
  if (printEnv ? args.length > 0 : args.length === 0) {
    throw invalid(
      printEnv
        ? '--print-env runs nothing. Leave out the arguments for Nextflow.'
        : "give Nextflow's arguments after --, as in: allot nextflow -- run main.nf",
    );
  }
  const subcommand = args.find((arg) => arg === 'run' || RUNS_ELSEWHERE.includes(arg));
  const returnsEarly = args.some((arg) => RETURNS_EARLY.includes(arg));
  if (subcommand && subcommand !== 'run') {
    const problem = `error: nextflow ${subcommand} would not load allot's plugin, since it starts the pipeline elsewhere.`;
    printLines([`${problem} Use allot nextflow -- run there.`], process.stderr);
    return 1;
  }
  // A mistake in the policy is told now, not after Nextflow has fetched the pipeline.
  await loadEnginePolicy(flags);
  const serve = [process.execPath, process.argv[1], 'serve', '--engine', ...argsOf(flags, command)];
  const secret = printEnv && argsOf(flags, command).find((arg) => masked(arg) !== arg);
  if (secret)
    throw invalid(
      `--print-env prints no secret, and ${secret.split('=')[0]} has one. Put that setting in a config.`,
    );
  const env = { ...installNextflowPlugin(), ALLOT_SERVE: JSON.stringify(serve) };
  if (printEnv) {
    const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;
    printLines(Object.entries(env).map(([name, value]) => `export ${name}=${quoted(value)}`));
    return 0;
  }

  const unstarted = join(tmpdir(), `allot-unstarted-${crypto.randomUUID()}`);
  writeFileSync(unstarted, '');
  try {
    const ALLOT_WRAPPER_PID = returnsEarly ? '' : String(process.pid);
    const status = await runNextflow(args, {
      ...env,
      ALLOT_UNSTARTED: unstarted,
      ALLOT_WRAPPER_PID,
    });
    if (status !== 0 || !subcommand || returnsEarly || !existsSync(unstarted)) return status;
    const problem =
      "error: Nextflow did not load allot's plugin, so no task was sized or recorded.";
    printLines([`${problem} Does a wrapper reset NXF_PLUGINS_DEFAULT?`], process.stderr);
    return 1;
  } finally {
    rmSync(unstarted, { force: true });
  }
}

/** The flags as they were given, for `allot serve`. */
function argsOf(flags: EngineFlags, { options }: Command): string[] {
  return options.flatMap((option) => {
    const value = flags[option.attributeName() as keyof EngineFlags];
    if (option.negate) return value === false ? option.long! : [];
    return value ? [value].flat().map((one) => `${option.long}=${one}`) : [];
  });
}

function runNextflow(args: string[], env: Record<string, string>): Promise<number> {
  const child = spawn('nextflow', args, { stdio: 'inherit', env: { ...process.env, ...env } });
  // A terminal sends Ctrl-C to Nextflow too, which would take a second one as a wish to force its exit.
  process.on('SIGINT', () => child.kill('SIGTERM'));
  for (const signal of ['SIGTERM', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal));
  return new Promise((resolve, reject) => {
    child.on('error', (error) => reject(cannotRunNextflow(error)));
    child.on('exit', (code, signal) => resolve(code ?? 128 + constants.signals[signal!]));
  });
}
