// A real Slurm of two nodes on loopback, from Debian's packages, with all its files in one folder.
import { execFileSync, spawn } from 'node:child_process';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { freePorts } from '../support/ports.js';
import { eventually as within } from '../support/runs.ts';

const eventually = (check) => within(check, 200);

/**
 * With `accounting`, it has a database too, so that `sacct` works. `settings` go into slurm.conf.
 * `spares` are the settings of more nodes, by name, which are down until `startNode`.
 */
export async function startSlurm({ accounting = false, settings = [], spares = {} } = {}) {
  const host = hostname().split('.')[0];
  const { address } = await lookup(host, { family: 4 });
  if (!address.startsWith('127.'))
    throw new Error(`Slurm would listen on ${address}. Map ${host} to 127.0.0.1.`);

  const dir = mkdtempSync(join(tmpdir(), 'allot-slurm-'));
  const user = userInfo().username;
  const env = { SLURM_CONF: `${dir}/slurm.conf`, PATH: `${process.env.PATH}:/usr/sbin` };
  const [controller, n1, n2, dbd, database, ...sparePorts] = await freePorts(
    5 + Object.keys(spares).length,
  );
  // Only the settings of a node or a partition may share a line.
  const write = (name, groups) => {
    const lines = groups.flatMap((group) =>
      /^(Node|Partition)Name/.test(group) ? group : group.split(' '),
    );
    writeFileSync(join(dir, name), `${lines.join('\n')}\n`, { mode: 0o600 });
  };
  const ask = (program, ...args) =>
    execFileSync(program, args, { env, encoding: 'utf8', stdio: 'pipe' }).trim();
  const daemons = new Map();
  const start = (name, program, ...args) => {
    const child = spawn(program, args, { env, cwd: dir, stdio: 'ignore' });
    daemons.set(name, { child, ended: once(child, 'exit') });
  };
  // Should the start fail half way, nothing is left running.
  process.once('exit', () => daemons.forEach(({ child }) => child.kill()));
  const stop = async (name) => {
    const { child, ended } = daemons.get(name);
    child.kill();
    await ended;
  };

  for (const folder of ['state', 'spool/n1', 'spool/n2', 'no-cgroups'])
    mkdirSync(join(dir, folder), { recursive: true });
  symlinkSync('/dev/null', `${dir}/gpu0`);
  symlinkSync('/dev/zero', `${dir}/gpu1`);
  write('gres.conf', [`NodeName=n2 Name=gpu Type=a100 File=${dir}/gpu[0-1]`]);
  // slurmd always loads a cgroup plugin. Version 1 does nothing when it is set up like this.
  write('cgroup.conf', [
    'CgroupPlugin=cgroup/v1',
    'CgroupAutomount=no',
    `CgroupMountpoint=${dir}/no-cgroups`,
  ]);
  const common = [`SlurmUser=${user}`, `AuthInfo=socket=${dir}/munge.sock`];
  const node = (name, port) =>
    `NodeName=${name} NodeHostname=${host} NodeAddr=127.0.0.1 Port=${port}`;
  write('slurm.conf', [
    ...common,
    `ClusterName=test SlurmctldHost=${host}(127.0.0.1) SlurmctldPort=${controller} SlurmdUser=${user}`,
    'CommunicationParameters=NoCtldInAddrAny,NoInAddrAny MessageTimeout=3 MailProg=/bin/true',
    `StateSaveLocation=${dir}/state SlurmdSpoolDir=${dir}/spool/%n`,
    `SlurmctldPidFile=${dir}/ctld.pid SlurmdPidFile=${dir}/%n.pid`,
    `SlurmctldLogFile=${dir}/ctld.log SlurmdLogFile=${dir}/%n.log`,
    'ProctrackType=proctrack/linuxproc TaskPlugin=task/none KillWait=2',
    'JobAcctGatherType=jobacct_gather/linux JobAcctGatherFrequency=task=1 JobAcctGatherParams=OverMemoryKill',
    'SelectType=select/cons_tres SelectTypeParameters=CR_CPU_Memory DefMemPerCPU=100',
    'SlurmdParameters=config_overrides SchedulerParameters=batch_sched_delay=0,sched_interval=1',
    'GresTypes=gpu Licenses=matlab:2',
    ...settings,
    ...(accounting
      ? [
          `AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=127.0.0.1 AccountingStoragePort=${dbd} AccountingStoragePass=${dir}/munge.sock`,
        ]
      : []),
    `${node('n1', n1)} CPUs=4 RealMemory=4000 Features=small`,
    `${node('n2', n2)} CPUs=8 RealMemory=32000 Features=gpu,fast Gres=gpu:a100:2`,
    ...Object.entries(spares).map(([name, more], at) => `${node(name, sparePorts[at])} ${more}`),
    'PartitionName=main Nodes=n[1-2] Default=YES MaxTime=60',
    'PartitionName=long Nodes=n[1-2] MaxTime=2-00:00:00 MaxNodes=1',
  ]);

  ask('mungekey', '-c', '-k', `${dir}/munge.key`);
  const files = ['key-file=@.key', 'socket=@.sock', 'pid-file=@.pid', 'seed-file=@.seed'];
  start(
    'munge',
    'munged',
    '-F',
    '--force',
    ...files.map((flag) => `--${flag.replace('@', `${dir}/munge`)}`),
  );
  await eventually(() => ask('munge', '-n', '-S', `${dir}/munge.sock`));

  if (accounting) {
    const own = ['--no-defaults', `--user=${user}`, `--datadir=${dir}/db`];
    const socket = `--socket=${dir}/db.sock`;
    ask('mariadb-install-db', ...own, '--skip-test-db');
    start(
      'database',
      'mariadbd',
      ...own,
      socket,
      '--skip-grant-tables',
      '--bind-address=127.0.0.1',
      `--port=${database}`,
    );
    await eventually(() => ask('mariadb-admin', '--no-defaults', socket, 'status'));
    write('slurmdbd.conf', [
      ...common,
      `DbdHost=${host} DbdAddr=127.0.0.1 DbdPort=${dbd} CommunicationParameters=NoInAddrAny`,
      `LogFile=${dir}/dbd.log PidFile=${dir}/dbd.pid StorageType=accounting_storage/mysql`,
      `StorageHost=127.0.0.1 StoragePort=${database} StorageUser=${user}`,
    ]);
    start('dbd', 'slurmdbd', '-D');
    await eventually(() => ask('sacctmgr', '-i', 'add', 'cluster', 'test'));
  }

  const startController = () => start('controller', 'slurmctld', '-D');
  startController();
  const startNode = (name, ...flags) => start(name, 'slurmd', '-D', '-N', name, ...flags);
  for (const name of ['n1', 'n2']) startNode(name);
  await eventually(() => {
    if (ask('sinfo', '-h', '-p', 'main', '-o', '%T %D') !== 'idle 2')
      throw new Error(`Slurm is not up: see ${dir}.`);
  });

  return {
    env,
    dir,
    ask,
    /** Slurm refuses a time that has passed, as `now` may have by the time that it is read. */
    expire: (id) => eventually(() => ask('scontrol', 'update', `jobid=${id}`, 'EndTime=now')),
    startController,
    startNode,
    stopController: () => stop('controller'),
    async close() {
      ask('scancel', '--user', user);
      await eventually(() => {
        if (ask('squeue', '-h', '-t', 'running')) throw new Error('Jobs are still running.');
      });
      for (const name of [...daemons.keys()].reverse()) await stop(name);
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
