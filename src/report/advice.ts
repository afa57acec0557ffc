// What `allot advise` says of the run, in the form that the run's own engine takes.
import { type Advice, requestsOf } from '../analysis/advise/advise.ts';
import type { Amounts } from '../analysis/advise/findings.ts';
import { type Format, FORMATS } from '../analysis/advise/formats.ts';
import type { ReplayedAdvice } from '../analysis/advise/replayed.ts';
import type { Saving } from '../analysis/replay/api.ts';
import { againstIn } from '../analysis/replay/words.ts';
import { AllotError } from '../model/errors.ts';
import type { Subject } from './subject.ts';

export interface ProcessAdvice {
  readonly advice: Advice;
  /** What the config gives a task's first attempt. */
  readonly first: Amounts;
  readonly saving: Partial<Record<'memory' | 'cpu', Saving>>;
}

export interface RunAdvice extends ReplayedAdvice {
  /** As `advise --format` names it. */
  readonly format: Format;
  readonly config: string;
  /** The words that follow each saving. */
  readonly against: string;
  readonly byProcess: ReadonlyMap<string, ProcessAdvice>;
}

/** Why a run gives no advice at all. */
export interface NoAdvice {
  readonly refusal: string;
}

export async function adviceFor({ trace, adviceOptions }: Subject): Promise<RunAdvice | NoAdvice> {
  if (trace.tasks.length === 0) return { refusal: 'no task has ended.' };
  const format = trace.source.adviceFormat ?? 'nextflow';
  try {
    // With no file, a refusal names no path.
    const replayed = await FORMATS[format].advise({ ...trace, file: undefined }, adviceOptions);
    const { processes, expected } = replayed;
    const savings = new Map(expected.processes.map(({ process, saving }) => [process, saving]));
    const byProcess = new Map(
      processes.map((advice) => [
        advice.process,
        {
          advice,
          first: (format === 'slurm' ? advice.withoutRetries : requestsOf(advice)[0]) ?? {},
          saving: savings.get(advice.process) ?? {},
        },
      ]),
    );
    const config = FORMATS[format].write(processes);
    return { ...replayed, format, config, against: againstIn(trace), byProcess };
  } catch (error) {
    if (error instanceof AllotError) return { refusal: error.message };
    throw error;
  }
}
