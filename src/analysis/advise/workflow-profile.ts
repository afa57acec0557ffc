// A Snakemake workflow's own profile. Each of its keys replaces the same key of a `--profile` whole.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { parse } from 'yaml';
import { invalid, messageOf } from '../../model/errors.ts';
import { isMap } from '../../model/schema.ts';
import { statedFields } from '../../serve/engine/scheduler-flags.ts';
import { AMOUNTS } from './findings.ts';
import type { Hazards } from './hazards.ts';

type Settings = Record<string, unknown>;

export interface WorkflowProfile {
  readonly file: string;
  /** Without those below. */
  readonly others: Settings;
  readonly retries?: number;
  readonly threads: Settings;
  readonly resources: Record<string, Settings>;
}

/** Where Snakemake looks, in order, for a Snakefile in the current folder or in `workflow`. */
const FOLDERS = ['default', 'profiles/default', 'workflow/profiles/default'];
const FILE = /^(profile|config)(\.v(\d+)\+)?\.yaml$/;
const AMOUNT = /^((mem|disk)(_mi?b)?|runtime)$/;

export function workflowProfileIn(dir: string): WorkflowProfile | undefined {
  const place = FOLDERS.map((one) => join(dir, one)).find(existsSync);
  const file = place && fileAt(place);
  if (!file) return undefined;
  const folder = dirname(file);
  const { 'set-threads': threads, 'set-resources': byRule, ...rest } = read(file);
  const { retries, 'restart-times': restarts, ...others } = rest;
  // Snakemake takes a value for a path if the profile's folder has such a file.
  for (const [key, value] of Object.entries(others))
    if (value && typeof value === 'string' && existsSync(join(folder, value)))
      others[key] = resolve(folder, value);

  const resources: Record<string, Settings> = {};
  for (const [key, value] of Object.entries(mapOf(byRule))) {
    const [rule, resource] = key.split(':') as [string, string?];
    resources[rule] = { ...resources[rule], ...(resource ? { [resource]: value } : mapOf(value)) };
  }
  const most = retries ?? restarts;
  return {
    file,
    others,
    retries: most === undefined ? most : Number(most),
    threads: mapOf(threads),
    resources,
  };
}

/** Whether it sets a key that advice sets too. */
export function isInTheWay({ retries, threads, resources }: WorkflowProfile): boolean {
  return retries !== undefined || Object.keys({ ...threads, ...resources }).length > 0;
}

export function hazardsOfProfile({ others, resources }: WorkflowProfile, rule: string): Hazards {
  const own = { ...mapOf(others['default-resources']), ...resources[rule] };
  const reading = (variable: RegExp): string | undefined =>
    Object.keys(own).find((name) => !AMOUNT.test(name) && variable.test(String(own[name])));
  const hazards: Hazards = {};
  const [byAttempt, byThreads] = [
    reading(/\battempt\b/),
    reading(/\bthreads\b.*\belse\b|\bif\b.*\bthreads\b/),
  ];
  if (byAttempt) hazards.retry = `${byAttempt} changes with the attempt, and advice adds retries`;
  if (byThreads) hazards.cpus = `${byThreads} is chosen by the threads`;
  const flags = typeof own.slurm_extra === 'string' ? own.slurm_extra.replace(/["']/g, ' ') : '';
  const stated = statedFields({ resources: {}, scheduler: { name: 'slurm', flags } });
  for (const field of AMOUNTS) if (stated.includes(field)) hazards[field] = 'slurm_extra states it';
  if (own.mem_mb_per_cpu) hazards.memory = hazards.cpus = 'mem_mb_per_cpu sets the memory';
  return hazards;
}

/** A profile is a file, or a folder with one for each version of Snakemake. */
function fileAt(place: string): string | undefined {
  if (statSync(place).isFile()) return place;
  const versionOf = (name: string): number => Number(FILE.exec(name)![3] ?? 0);
  const names = readdirSync(place).filter((name) => FILE.test(name));
  const [name] = names.sort((a, b) => versionOf(b) - versionOf(a));
  return name && join(place, name);
}

/** As in Snakemake, the last of two equal keys counts. */
function read(file: string): Settings {
  try {
    return mapOf(parse(readFileSync(file, 'utf8'), { version: '1.1', uniqueKeys: false }));
  } catch (error) {
    throw invalid(`the workflow's own profile, ${file}, cannot be read: ${messageOf(error)}`);
  }
}

/** A profile may give a map as a list of `NAME=VALUE`. */
function mapOf(value: unknown): Settings {
  if (isMap(value)) return value;
  const pairs = [value].flat().map((one) => /^([^=]*)=(.*)$/s.exec(String(one)) ?? []);
  // In a map, Snakemake would take a number in quotes for text.
  const typed = (text = ''): unknown => (/^\d+$/.test(text) ? Number(text) : text);
  return Object.fromEntries(pairs.flatMap(([, name, text]) => (name ? [[name, typed(text)]] : [])));
}
