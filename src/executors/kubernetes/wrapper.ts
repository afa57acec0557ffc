// The shell text that is a container's first process. It measures the command, with no metrics server,
// and leaves the figures in the termination message, which the kubelet puts in the pod's status.
import { defined } from '../../lib/plain.ts';
import type { Usage } from '../../model/outcome.ts';
import { samplerFor } from '../sampler.ts';
import { cpuTimeIn } from '../workdir.ts';

export const MESSAGE_FILE = '/dev/termination-log';

/**
 * Peaks are written as they come, so the last outlives a kill of the whole container. The kubelet signals only the
 * first process, so this one passes that on. A command that was stopped has not succeeded, even if it exits 0.
 * To hear the signal, the shell starts the command in the background, where dash has it ignore SIGINT and SIGQUIT.
 */
const SCRIPT = `exec 2>&1
allot_stop=
trap 'trap "" TERM; allot_stop=143; kill -TERM 0' TERM
${samplerFor(MESSAGE_FILE)}
read -r allot_from allot_rest </proc/uptime
[ -z "$allot_stop" ] || exit $allot_stop
(exec "$@") &
wait $!
allot_code=$?
[ -z "$allot_stop" ] || wait $!
read -r allot_to allot_rest </proc/uptime
{ echo "uptime $allot_from $allot_to"; times; } >>${MESSAGE_FILE}
exit \${allot_stop:-$allot_code}
`;

/** The program and its arguments come next. */
export const WRAPPER = ['/bin/sh', '-c', SCRIPT, 'allot'] as const;

export function usageIn(message = ''): Usage {
  const [, from, to] = /^uptime ([\d.]+) ([\d.]+)$/m.exec(message) ?? [];
  const hasEnded = to !== undefined;
  return defined({
    peakRss: 1024 * Number(message.match(/^\d+$/gm)?.at(-1)) || undefined,
    realtime: hasEnded ? Math.round(1000 * (Number(to) - Number(from))) : undefined,
    cpuTime: hasEnded ? cpuTimeIn(message) : undefined,
  });
}
