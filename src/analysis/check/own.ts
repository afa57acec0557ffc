// The findings that plugins add themselves.
import { z } from 'zod';
import { guard } from '../../plugin/guard.ts';
import { type HostOptions, optionsSchema } from '../../host/options.ts';
import { type Plugin, pluginFindingSchema } from '../../plugin/define.ts';
import { AllotError, messageOf } from '../../model/errors.ts';
import { frozen } from '../../lib/plain.ts';
import { about, parse } from '../../model/schema.ts';
import type { Task } from '../../model/task.ts';
import type { Finding } from './finding.ts';

export async function findOwn(
  { name, check }: Plugin,
  tasks: readonly Task[],
  options: HostOptions,
  warn: (message: string) => void,
): Promise<Finding[]> {
  if (!check) return [];
  const { hookTimeout: timeout, clock } = parse(
    optionsSchema,
    { hookTimeout: options.hookTimeout },
    about('options'),
  );
  const place = { plugin: name, hook: 'check' };
  const context = { warn: (message: string): void => warn(`${name}: ${message}`) };
  const run = (given: readonly Task[]): unknown => check(given, context);
  try {
    const findings = parse(
      z.array(pluginFindingSchema),
      await guard(run, frozen(structuredClone(tasks)), place, { timeout, clock }),
      (problem, path) =>
        new AllotError('plugin-failed', problem, { ...place, path: ['result', ...path] }),
    );
    // Many tasks may show one mistake.
    const distinct = new Map(findings.map((finding) => [JSON.stringify(finding), finding]));
    return [...distinct.values()].map((finding) => ({ ...finding, plugin: name, attempts: [] }));
  } catch (error) {
    return [
      {
        kind: 'plugin-failed',
        subject: 'its own check',
        plugin: name,
        message: messageOf(error),
        attempts: [],
      },
    ];
  }
}
