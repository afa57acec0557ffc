// What `allot advise` says of the run, in the form that the run's own engine takes.
import type { Advice } from '../analysis/advise/advise.ts';
import { allotConfig, nextflowConfig } from '../analysis/advise/configs.ts';
import { type ReplayedAdvice, replayedAdvice } from '../analysis/advise/replayed.ts';
import type { Saving } from '../analysis/replay/replay.ts';
import { AllotError } from '../model/errors.ts';
import type { Subject } from './subject.ts';

const CONFIGS = { nextflow: nextflowConfig, allot: allotConfig };

export interface ProcessAdvice {
  readonly advice: Advice;
  readonly saving: Partial<Record<'memory' | 'cpu', Saving>>;
}

export interface RunAdvice extends ReplayedAdvice {
  /** As `advise --format` names it. */
  readonly format: keyof typeof CONFIGS;
  readonly config: string;
  readonly byProcess: ReadonlyMap<string, ProcessAdvice>;
}

/** Why a run gives no advice at all. */
export interface NoAdvice {
  readonly refusal: string;
}

export async function adviceFor({ trace, status }: Subject): Promise<RunAdvice | NoAdvice> {
  if (trace.tasks.length === 0) return { refusal: 'no task has ended.' };
  try {
    // With no file, a refusal names no path.
    const replayed = await replayedAdvice({ ...trace, file: undefined });
    const { processes, expected } = replayed;
    const savings = new Map(expected.processes.map(({ process, saving }) => [process, saving]));
    const byProcess = new Map(
      processes.map((advice) => [
        advice.process,
        { advice, saving: savings.get(advice.process) ?? {} },
      ]),
    );
    const format = status ? 'allot' : 'nextflow';
    return { ...replayed, format, config: CONFIGS[format](processes), byProcess };
  } catch (error) {
    if (error instanceof AllotError) return { refusal: error.message };
    throw error;
  }
}
