// What the strategy `tight` has been told of the requests to come.
import { mix64 } from './capacity';
import { Step } from './step';

export const MOST_KINDS = 128;

export namespace lessons {
  /** What each kind of request asks of one node, and how often it came. */
  export const kinds: Step[] = [];
  export const counts: f64[] = [];
  /** Changes with the lessons, so that no rank outlives them. */
  export let salt: u64 = 1;
}

export function forgetLessons(): void {
  lessons.kinds.length = 0;
  lessons.counts.length = 0;
  lessons.salt = mix64(lessons.salt);
}

/** Call it only straight after `forgetLessons` or another `addLesson`. */
export function addLesson(step: Step, count: f64): void {
  if (!step.ranked) {
    for (let i = 0; i < step.children.length; i++) addLesson(step.children[i], count * step.least);
  } else if (lessons.kinds.length < MOST_KINDS) {
    lessons.kinds.push(step);
    lessons.counts.push(count * step.least);
  }
}
