import type { Prices } from '../analysis/replay/account.ts';
import { invalid } from '../model/errors.ts';

const PRICED = { cpu: 'cpu', gb: 'memory', gpu: 'gpu' } as const;

/** Reads `--price`. */
export function pricesOf(flag: string): Prices {
  const entries = flag.split(',').map((part) => {
    const [, key, price] = /^\s*(cpu|gb|gpu)\s*=\s*(\d*\.?\d+)\s*$/.exec(part.toLowerCase()) ?? [];
    if (key) return [PRICED[key as keyof typeof PRICED], Number(price)] as const;
    throw invalid(`--price: cannot read "${part}". Write cpu=0.04,gb=0.005,gpu=1, or part of it.`);
  });
  return Object.fromEntries(entries);
}
