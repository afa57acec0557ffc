import { BoundedCache } from './cache.ts';

const MOST_REMEMBERED = 1000;

/** Passes on only the first message of a topic. By default, the topic is the message itself. */
export type WarnOnce = (message: string, about?: { topic?: string }) => void;

export function warnOnce(warn: (message: string) => void): WarnOnce {
  const told = new BoundedCache<true>(MOST_REMEMBERED);
  return (message, about) => void told.get(about?.topic ?? message, () => (warn(message), true));
}
