// What each process should ask for, and the config that does so.
import { FORMATS } from '../../analysis/advise/formats.ts';
import type { PolicyReplay } from '../../analysis/replay/api.ts';
import { formatResources } from '../../model/resources.ts';
import { type Facts, type Section, section } from '../facts.ts';
import { breakable, type Markup, markup, type Part } from '../markup.ts';
import { counted, exactSize, percent } from '../words.ts';

/** A smaller share of what was reserved is not worth a mention. */
const LEAST_SAVING = 0.005;

/** A line to stand under a process's waste: what to ask for and what that saves, or why not to change. */
export function adviceLine(
  facts: Facts,
  process: string,
  measure: 'memory' | 'cpu' | 'time',
): Part {
  if ('refusal' in facts.advice) return undefined;
  const { byProcess, against } = facts.advice;
  const found = byProcess.get(process);
  if (!found) return undefined;
  const { advice, first, saving } = found;
  const field = measure === 'cpu' ? 'cpus' : measure;
  const show = (amount: number): string =>
    field === 'memory' ? exactSize(amount) : formatResources({ [field]: amount });
  const [amount, before] = [first[field], advice.before[field]];

  const effect = (subject: string): Part => {
    if (measure === 'time') return undefined;
    const { saved = 0, of = 0 } = saving[measure] ?? {};
    const { unit, show: hours } = facts.scale(measure);
    return (
      Math.abs(saved) > LEAST_SAVING * of &&
      markup` <span>${subject} ${saved > 0 ? 'saves' : 'adds'} <b>${hours(Math.abs(saved))}</b> ${unit}${against}.</span>`
    );
  };
  const varied = facts.byProcess
    .get(process)!
    .some((record) => record.attempt === 1 && record[field] && record[field] !== before);

  const why = reasonsFor(advice.evidence, field);
  const line = (words: Part): Markup => markup`<p class="note advice">${words}</p>`;
  if (amount === undefined) return line(`No advice: ${why}.`);
  if (amount === before && !varied)
    return line(markup`Keep <b>${show(amount)}</b>: ${why}.${effect('The rest of the advice')}`);
  const old = before !== undefined && ` instead of ${varied ? 'up to ' : ''}${show(before)}`;
  const raised = amount >= (before ?? Infinity) && `: ${why}`;
  return line(markup`Ask for <b>${show(amount)}</b>${old}${raised}.${effect('That')}`);
}

/** The evidence has a line for the process and one for each resource, or only why all advice is held back. */
function reasonsFor([overall = '', ...rest]: readonly string[], field: string): string {
  const own = rest.find((line) => line.startsWith(`${field}: `))?.slice(field.length + 2);
  const general = rest.filter((line) => !/^(cpus|memory|time|GPUs): /.test(line));
  return own === undefined
    ? overall
    : [own, ...overall.split('; ').slice(1), ...general].join('; ');
}

/** `saves 751 GB-hours (55%) and adds 3 cpu-hours (2%)`, in the units that the rest of the page has. */
function savingsIn(facts: Facts, { saving }: PolicyReplay): string | undefined {
  if (!saving.memory && !saving.cpu) return undefined;
  const parts = (['memory', 'cpu'] as const).flatMap((measure) => {
    const { saved = 0, of = 0 } = saving[measure] ?? {};
    const { unit, show } = facts.scale(measure);
    const change = Math.abs(saved);
    if (change <= LEAST_SAVING * of) return [];
    return `${saved > 0 ? 'saves' : 'adds'} ${show(change)} ${unit} (${percent(change / of)})`;
  });
  return parts.join(' and ') || 'reserves about the same';
}

export function advice(facts: Facts): Section | undefined {
  const { advice: all, records } = facts;
  if (records.length === 0) return undefined;
  const title = 'What to ask for';
  if ('refusal' in all)
    return section(
      'advice',
      title,
      markup`<p class="note lines">There is no advice, since ${breakable(all.refusal)}</p>`,
    );
  const { processes, expected, warnings, notes, format, config, against, byProcess } = all;
  const savings = savingsIn(facts, expected);
  const effect = savings
    ? markup`On the same tasks, it <b>${savings}</b>${against}, with ${counted(expected.total.failedAttempts, 'failed attempt')}.`
    : 'Its saving is unknown, since no request is recorded.';
  const advised = [...byProcess.values()].filter(
    ({ first }) => Object.keys(first).length > 0,
  ).length;
  return section(
    'advice',
    title,
    markup`<p>This config sizes ${advised.toLocaleString('en')} of ${counted(processes.length, 'process')}. ${effect}</p>`,
    markup`<p class="note">${FORMATS[format].onRetries}</p>`,
    warnings.map((warning) => markup`<p class="warning">${warning}</p>`),
    markup`<div class="card">
      <div class="config-head"><code>allot advise --format ${format}</code><button data-copy="config" aria-live="polite">Copy</button></div>
      <pre id="config" tabindex="0">${config}</pre>
    </div>`,
    facts.furtherNotes(notes),
  );
}
