import { expect, test } from 'vitest';
import { describeOnNextflow } from './nextflow.ts';

const FILES = {
  'main.nf': `
process FILL {
  tag "it's \${size}"
  cpus 1
  memory { 200.MB * task.attempt }
  time '10m'
  errorStrategy 'retry'
  input:
  val size
  script:
  """
  test \${size}\${task.attempt} != 401 || exit 137
  perl -e '\\$x = "x"; \\$x x= \${size} * 2**20; sleep 2' # a 'quote', a "]}" and </script>
  """
}
workflow { FILL(channel.of(20, 40, 60)) }
`,
  'nextflow.config': `
report.enabled = true
report.file = 'pipeline_info/execution_report.html'
trace {
  enabled = true
  raw = true
  file = 'pipeline_info/execution_trace.txt'
  fields = 'task_id,hash,process,tag,name,status,exit,attempt,cpus,memory,time,submit,start,complete,duration,realtime,%cpu,peak_rss,error_action'
}`,
  'small.config': 'report.maxTasks = 2',
};

describeOnNextflow((pipelineWith) => {
  test("a run's report, its full trace and their folder give the same figures", async () => {
    const { nextflow, allot } = pipelineWith(FILES);
    expect(await nextflow(['run', 'main.nf'])).toMatchObject({ code: 0 });
    const figuresOf = async (path) => {
      const { stdout } = await allot('replay', path, '--plugin', 'learn', '--json');
      const { recorded, policies } = JSON.parse(stdout);
      return { recorded, policies };
    };
    const report = await figuresOf('pipeline_info/execution_report.html');
    expect(report.recorded.total).toMatchObject({ tasks: 3, failedAttempts: 1, lostTasks: 0 });
    expect(report.recorded.total.memory.used).toBeGreaterThan(0);
    expect(await figuresOf('pipeline_info/execution_trace.txt')).toEqual(report);
    expect(await figuresOf('pipeline_info')).toEqual(report);
  });

  test('a report from which Nextflow left the tasks out says so', async () => {
    const { nextflow, allot } = pipelineWith(FILES);
    await nextflow(['run', 'main.nf', '-c', 'small.config']);
    const { output } = await allot('replay', 'pipeline_info/execution_report.html');
    expect(output).toContain('more than report.maxTasks');
  });
});
