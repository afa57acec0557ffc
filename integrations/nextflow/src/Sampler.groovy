package allot

import groovy.transform.CompileStatic

import java.nio.file.Path

/**
 * Shell text for a task's wrapper, which measures the task into the file where Nextflow looks for its own metrics.
 * For a task that ends at once it starts no program, and gives no peak.
 */
@CompileStatic
class Sampler {

    /**
     * One look at the processes, in kB. Since the last look they can have held at most the sum of three things: what they
     * held then or hold now, with shared pages counted once; what each has given back of a new peak of its own; and the
     * pages that were touched by those that have ended meanwhile, which show in their parents' count of faults.
     */
    private static final String LOOK = '''\
        allot_look() {
            local queue=("$@" "${!allot_peaks[@]}") seen=() at pid list text stat rss=() held=0 largest=0 freed=0 faults=0 living=0
            for ((at = 0; at < ${#queue[@]}; at++)); do
                pid=${queue[at]}
                [[ ${seen[pid]} ]] && continue
                seen[pid]=1
                text=; read -rd '' text < /proc/$pid/stat; stat=(${text##*) })
                ((faults += stat[7] + stat[8]))
                for list in /proc/$pid/task/*/children; do text=; read -r text < "$list"; queue+=($text); done
                text=; read -rd '' text < /proc/$pid/status
                [[ $text =~ VmHWM:[^0-9]*([0-9]+)[^0-9]*([0-9]+) ]] || { unset "allot_peaks[pid]" "allot_own_faults[pid]"; continue; }
                rss[pid]=${BASH_REMATCH[2]}
                ((BASH_REMATCH[1] > allot_peaks[pid] && (freed += BASH_REMATCH[1] - rss[pid])))
                ((held += rss[pid], rss[pid] > largest && (largest = rss[pid]), living += stat[7] - allot_own_faults[pid]))
                allot_peaks[pid]=${BASH_REMATCH[1]} allot_own_faults[pid]=${stat[7]}
            done
            local ended=$((faults > allot_faults + living ? 4 * (faults - allot_faults - living) : 0))
            if ((held + freed + ended > allot_most && held - largest > held / 20)); then
                for pid in "${!rss[@]}"; do
                    text=; read -rd '' text < /proc/$pid/smaps_rollup
                    [[ $text =~ Pss:[^0-9]*([0-9]+) ]] && ((held += BASH_REMATCH[1] - rss[pid]))
                done
            fi
            allot_at_least $((held + freed + ended)) $((allot_held + ended))
            ((allot_held = held, faults > allot_faults && (allot_faults = faults)))
        }
        allot_at_least() {
            ((allot_most = $1 > allot_most ? $1 : allot_most, allot_most = $2 > allot_most ? $2 : allot_most))
        }
        '''.stripIndent(8)

    /**
     * Runs the task in a subshell, which then reports its exit status and what the kernel counted. The blank lines wake
     * the reader, whose timeout can lose a byte. Only a program that replaces the subshell can ask for its largest child's peak.
     */
    private static final String RUN = '''\
        allot_run() {
            allot_nxf_launch >&$allot_out {allot_out}>&-
            printf '\\n\\n\\nexit: %d\\n' $?
            exec 2>/dev/null
            local counts stat
            allot_clock
            read -rd '' counts < /proc/$BASHPID/io
            IFS=' ' read -ra stat < /proc/$BASHPID/stat
            printf '%s\\nended: %d\\n' "${counts:-}" $allot_now
            ((allot_now - allot_began >= 3)) || return 0
            printf 'ticks: %d\\nfaults: %d\\n' $((stat[15] + stat[16])) $((stat[9] + stat[10]))
            if command -v perl > /dev/null && [[ $HOSTTYPE == x86_64* ]]; then
                PERL5OPT= exec perl -e '$use = "\\0" x 144; syscall(98, -1, $use) or print "largest: ", unpack("x32 q", $use), "\\n"'
            fi
            exec python3 -ISc 'import resource as r; print("largest:", r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)'
        }
        '''.stripIndent(8)

    /** Looks often at first, and never for much of the time. A huge page is one fault, so the largest process's peak is a floor. */
    private static final String WATCH = '''\
        allot_watch() {
            local IFS=$' \\t\\n' pause=20 timeout before line name value
            local allot_peaks=() allot_own_faults=() allot_faults=0 allot_held=0 allot_most=0
            local -A told=()
            while printf -v timeout %d.%02d $((pause / 100)) $((pause % 100)); read -rt $timeout line; (($? > 128)); do
                allot_clock; before=$allot_now
                allot_look $1
                allot_clock
                ((pause = (allot_now - allot_began < 6000 ? 20 : 100) + 10 * (allot_now - before), pause > 3000 && (pause = 3000)))
            done
            while read -r name value; do [[ $name == *: ]] && told[${name%:}]=$value; done
            local lasted=$((told[ended] - allot_began))
            allot_at_least $((allot_held + 4 * (told[faults] - allot_faults))) $((told[largest]))
            [[ ${told[ended]} ]] && {
                printf 'nextflow.trace/v2\\nrealtime=%d\\n' $((lasted ? lasted * 10 : 1))
                for name in rchar wchar read_bytes write_bytes; do printf '%s=%s\\n' $name "${told[$name]}"; done
                ((lasted >= 20)) && printf '%%cpu=%d\\n' $((told[ticks] * 1000 / lasted))
                [[ ${told[largest]} ]] && printf 'peak_rss=%d\\n' $allot_most
            } > "$allot_trace"
            return ${told[exit]:-143}
        }
        '''.stripIndent(8)

    /** `nxf_launch` is called in a subshell of its own. The clock counts hundredths of a second, as do the kernel's ticks. */
    private static final String ATTACH = '''\
        allot_clock() {
            IFS=' ' read -r allot_now _ < /proc/uptime
            allot_now=$((10#${allot_now/./}))
        }
        if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 402)) && [[ -r /proc/$$/task/$$/children && -r /proc/uptime && -e /dev/fd/0 ]]; then
            eval "allot_$(declare -f nxf_launch)"
            nxf_launch() {
                allot_clock; allot_began=$allot_now
                exec {allot_out}>&1
                exec < <(allot_run) 2>/dev/null
                set +euf
                allot_watch $!
            }
        fi
        '''.stripIndent(8)

    static String scriptFor(Path trace) {
        return "allot_trace='${trace.toString().replace("'", "'\\''")}'\n${LOOK}${RUN}${WATCH}${ATTACH}"
    }

}
