// One try at an endpoint, and what its answer means.
import { messageOf } from '../../model/errors.ts';
import { formatDuration } from '../../model/units.ts';

/** Makes a request. Throwing is a failure that is worth another try, and returning nothing a success. */
export type Call = (signal: AbortSignal) => Promise<Response | void>;

export interface SendFailure {
  /** `temporary` is worth another try, `rejected` is not, and `unauthorized` dooms every other call too. */
  readonly kind: 'temporary' | 'rejected' | 'unauthorized';
  readonly problem: string;
  readonly status?: number;
  /** Milliseconds, from `Retry-After`. */
  readonly wait?: number;
}

const TIMEOUT = 60_000;
const LONGEST_WAIT = 3_600_000;

/** Undefined on success. It returns when `stop` fires, even if the call ignores its signal. */
export async function tryCall(
  call: Call,
  stop: AbortSignal,
  retryOn?: readonly number[],
): Promise<SendFailure | undefined> {
  const controller = new AbortController();
  const abort = (): void => controller.abort(new Error('it did not answer'));
  const aborted = new Promise<never>((_, reject) => {
    controller.signal.addEventListener('abort', () => reject(controller.signal.reason));
  });
  const cancelTimeout = after(TIMEOUT, abort);
  stop.addEventListener('abort', abort);
  try {
    return await Promise.race([aborted, failureOf(call, controller.signal, retryOn)]);
  } catch (thrown) {
    // fetch says only "fetch failed", and keeps the reason in `cause`.
    const reason = (thrown as Error | undefined)?.cause ?? thrown;
    return { kind: 'temporary', problem: messageOf(reason) || messageOf(thrown) };
  } finally {
    cancelTimeout();
    stop.removeEventListener('abort', abort);
  }
}

async function failureOf(
  call: Call,
  signal: AbortSignal,
  retryOn?: readonly number[],
): Promise<SendFailure | undefined> {
  const response = await call(signal);
  if (!response) return undefined;
  // A body that is left unread holds on to its connection.
  const body = await response.text().catch(() => '');
  const { ok, status, headers } = response;
  if (ok) return undefined;
  const problem = `HTTP ${status}`;
  if (status === 401 || status === 403) return { kind: 'unauthorized', problem };
  const isTemporary =
    retryOn?.includes(status) ?? (status === 408 || status === 429 || status >= 500);
  if (!isTemporary) return { kind: 'rejected', problem: `${problem} ${body}`.trim() };
  const wait = retryAfter(headers.get('retry-after') ?? '');
  const asked = wait ? `, asking for a wait of ${formatDuration(wait)}` : '';
  return { kind: 'temporary', problem: problem + asked, status, wait };
}

/** The header has seconds or a date. */
function retryAfter(header: string): number | undefined {
  const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return wait > 0 ? Math.min(wait, LONGEST_WAIT) : undefined;
}

/** A timer in real time that does not keep a process alive. Returns what cancels it. */
export function after(delay: number, callback: () => void): () => void {
  const timer = setTimeout(callback, delay);
  timer.unref?.();
  return () => clearTimeout(timer);
}
