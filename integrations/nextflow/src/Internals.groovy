package allot

import groovy.transform.CompileDynamic
import groovy.transform.CompileStatic
import groovyx.gpars.dataflow.expression.DataflowExpression
import nextflow.Session
import nextflow.exception.AbortOperationException
import nextflow.executor.Executor
import nextflow.executor.ExecutorFactory
import nextflow.plugin.Plugins
import nextflow.plugin.PluginsFacade
import nextflow.processor.LocalPollingMonitor
import nextflow.processor.TaskArrayCollector
import nextflow.processor.TaskArrayRun
import nextflow.processor.TaskConfig
import nextflow.processor.TaskContext
import nextflow.processor.TaskFault
import nextflow.processor.TaskHandler
import nextflow.processor.TaskMonitor
import nextflow.processor.TaskPollingMonitor
import nextflow.processor.TaskProcessor
import nextflow.processor.TaskRun
import nextflow.secret.SecretsLoader
import nextflow.trace.TraceObserver
import nextflow.trace.TraceObserverFactory

import java.lang.reflect.AccessibleObject
import java.lang.reflect.Field
import java.lang.reflect.InvocationTargetException
import java.lang.reflect.Method
import java.nio.file.Path
import java.util.concurrent.locks.Condition
import java.util.concurrent.locks.Lock
import java.util.function.Consumer

/**
 * All that the plugin uses of Nextflow and a compiler cannot check: members that are not public, and
 * those that differ between versions. The members are looked up as the class loads, before any task.
 */
@CompileStatic
class Internals {

    private static final Field CURRENT_TASK = open(TaskProcessor.getDeclaredField('currentTask'))
    private static final Field ARRAY_COLLECTOR = open(TaskProcessor.getDeclaredField('arrayCollector'))
    private static final Method FINALIZE_TASK = open(TaskProcessor.getDeclaredMethod('finalizeTask', TaskHandler))
    private static final Method CREATE_ARRAY = open(TaskArrayCollector.getDeclaredMethod('createTaskArray', List))
    private static final Field TASK_CACHE = open(TaskRun.getDeclaredField('cache0'))
    private static final Method RENDER_TEMPLATE = open(TaskRun.getDeclaredMethod('renderTemplate', Path, Boolean.TYPE))
    private static final Method RENDER_SHELL = open(TaskRun.getDeclaredMethod('renderScript', Object))
    private static final Field MONITOR = open(Executor.getDeclaredField('monitor'))
    private static final Field MAX_CPUS = open(LocalPollingMonitor.getDeclaredField('maxCpus'))
    private static final Field MAX_MEMORY = open(LocalPollingMonitor.getDeclaredField('maxMemory'))
    private static final Field FREE_CPUS = open(LocalPollingMonitor.getDeclaredField('availCpus'))
    private static final Field FREE_MEMORY = open(LocalPollingMonitor.getDeclaredField('availMemory'))
    private static final Field RUNNING = open(TaskPollingMonitor.getDeclaredField('runningQueue'))
    private static final Field PENDING = open(TaskPollingMonitor.getDeclaredField('pendingQueue'))
    private static final Field PENDING_LOCK = open(TaskPollingMonitor.getDeclaredField('pendingLock'))
    private static final Field TASK_AVAILABLE = open(TaskPollingMonitor.getDeclaredField('taskAvail'))
    private static final Field SLOT_AVAILABLE = open(TaskPollingMonitor.getDeclaredField('slotAvail'))
    private static final Field METRICS = open(Session.getDeclaredField('statsEnabled'))
    private static final Field PLUGINS = open(Plugins.getDeclaredField('INSTANCE'))
    private static final Field PLUGINS_ENV = open(PluginsFacade.getDeclaredField('env'))
    private static final Method PLUGINS_NEEDED = open(PluginsFacade.getDeclaredMethod('pluginsRequirement', Map))

    /** Loads this class, which throws a `LinkageError` if a member is missing. */
    static void check() {
        assert CURRENT_TASK.type == ThreadLocal && MONITOR.type == TaskMonitor
    }

    /** Calls back with each new task, before its inputs are bound. */
    static void onNewTask(TaskProcessor processor, Consumer<TaskRun> callback) {
        CURRENT_TASK.set(processor, new CurrentTask(callback))
    }

    static void setMonitor(Executor executor, TaskMonitor monitor) {
        MONITOR.set(executor, monitor)
    }

    static void setMetrics(Session session, boolean isOn) {
        METRICS.set(session, isOn)
    }

    /** The monitor's own `schedule` would count the task as pending a second time. */
    static void enqueue(TaskMonitor monitor, TaskHandler handler) {
        Lock lock = (Lock) PENDING_LOCK.get(monitor)
        lock.lock()
        try {
            ((Queue<TaskHandler>) PENDING.get(monitor)).add(handler)
            ((Condition) TASK_AVAILABLE.get(monitor)).signal()
            ((Condition) SLOT_AVAILABLE.get(monitor)).signal()
        } finally {
            lock.unlock()
        }
    }

    /** Gives a task another script. Some releases remember the names of its outputs, which the script may set. */
    static void setScript(TaskRun task, String text) {
        task.script = text
        ((Map) TASK_CACHE.get(task)).remove('outputFileNames')
    }

    /** `executor.cpus` and `executor.memory`, or else the machine; null for any executor but the local one. */
    static Map capacityOf(TaskMonitor monitor) {
        return monitor instanceof LocalPollingMonitor ? [cpus: MAX_CPUS.get(monitor), memory: MAX_MEMORY.get(monitor)] : null
    }

    /** What the local executor counts as free; null while it runs a task. */
    static Map freeIfIdle(LocalPollingMonitor monitor) {
        return ((Queue) RUNNING.get(monitor)).empty ? [cpus: FREE_CPUS.get(monitor), memory: FREE_MEMORY.get(monitor)] : null
    }

    static void freeAll(LocalPollingMonitor monitor) {
        FREE_CPUS.set(monitor, MAX_CPUS.get(monitor))
        FREE_MEMORY.set(monitor, MAX_MEMORY.get(monitor))
    }

    /** Ends a task as the monitor does, which asks its error strategy. A fault means that the run must stop. */
    static TaskFault finalizeTask(TaskHandler handler) {
        Object fault = invoke(FINALIZE_TASK, handler.task.processor, [handler])
        return fault instanceof TaskFault ? (TaskFault) fault : null
    }

    /** Why Kubernetes says that a task's container ended; null on another executor. Later releases have that one in a plugin. */
    static String podReasonOf(TaskHandler handler) {
        Class kind = handler.getClass()
        Field state = kind.simpleName == 'K8sTaskHandler' ? kind.declaredFields.find { Field field -> field.name == 'state' } : null
        Map last = state == null ? null : (Map) open(state).get(handler)
        return ((Map) last?.terminated)?.reason
    }

    static TaskArrayRun arrayOf(List<TaskRun> tasks) {
        return (TaskArrayRun) invoke(CREATE_ARRAY, ARRAY_COLLECTOR.get(tasks.first().processor), [tasks])
    }

    /** The script that Nextflow makes of what a `script` or `shell` block gives. */
    static String textOf(Object result, TaskProcessor processor, TaskConfig config, TaskContext context) {
        TaskRun scratch = new TaskRun(processor: processor, config: config, context: context)
        boolean isShell = processor.taskBody.isShell
        if (result instanceof Path) {
            return invoke(RENDER_TEMPLATE, scratch, [result, isShell])
        }
        return isShell && result != null ? invoke(RENDER_SHELL, scratch, [result]) : result?.toString()
    }

    /** The names of the inputs that are the same for all of a process's tasks, if it has others that are not. */
    @CompileDynamic
    static List<String> constantInputsOf(TaskProcessor processor) {
        Object declared = processor.config.getInputs()
        boolean isTyped = declared !instanceof List
        List inputs = isTyped ? declared.params : declared
        List constant = inputs.findAll { Object input -> (isTyped ? input.getChannel() : input.getInChannel()) instanceof DataflowExpression }
        List single = constant.findAll { Object input -> input.getClass().simpleName ==~ /ValueInParam|ProcessInput/ }
        return constant.size() < inputs.size() ? single*.name : []
    }

    /**
     * NXF_PLUGINS_DEFAULT loads this plugin, and keeps Nextflow from inferring nf-amazon and its kin.
     * This starts what the variable's own value would have, and gives the observers of those plugins.
     */
    @CompileDynamic
    static List<TraceObserver> restoreDefaultPlugins(Session session, String own) {
        PluginsFacade facade = PLUGINS.get(null)
        Map<String, String> env = [*: PLUGINS_ENV.get(facade), NXF_PLUGINS_DEFAULT: own]
        PLUGINS_ENV.set(facade, own ? env : env - [NXF_PLUGINS_DEFAULT: own])
        List missing = invoke(PLUGINS_NEEDED, facade, [session.config]).findAll { Object plugin -> !facade.isStarted(plugin.id) }
        if (!missing) {
            return []
        }
        facade.start(missing)
        chooseSecretsAgain(session)
        session.executorFactory = new ExecutorFactory(Plugins.manager)
        Closure<List> observers = { Class factory ->
            missing*.id.unique().collectMany { String id -> facade.getExtensions(factory, id)*.create(session).flatten() }
        }
        if (session.hasProperty('observersV2')) {
            session.observersV2?.addAll(observers(Session.classLoader.loadClass('nextflow.trace.TraceObserverFactoryV2')))
        }
        return observers(TraceObserverFactory)
    }

    /** From 25.10, Nextflow has chosen a provider by now, without those of the plugins that it infers. */
    @CompileDynamic
    private static void chooseSecretsAgain(Session session) {
        SecretsLoader loader = SecretsLoader.instance
        Object early = loader.@provider
        if (early == null) {
            return
        }
        loader.reset()
        if (loader.load().getClass() != early.getClass() && session.configFiles.any { Path file -> file.text =~ /\bsecrets[.\[]/ }) {
            throw new AbortOperationException('allot: the config has read its secrets before the plugin that provides them could start. ' +
                'Name that plugin, such as nf-amazon, under `plugins` in the config.')
        }
    }

    private static <T extends AccessibleObject> T open(T member) {
        member.accessible = true
        return member
    }

    private static Object invoke(Method method, Object target, List<?> arguments) {
        try {
            return method.invoke(target, arguments.toArray())
        } catch (InvocationTargetException error) {
            throw error.cause
        }
    }

    private static class CurrentTask extends ThreadLocal<TaskRun> {

        private final Consumer<TaskRun> callback

        CurrentTask(Consumer<TaskRun> callback) {
            this.callback = callback
        }

        @Override
        void set(TaskRun task) {
            super.set(task)
            callback.accept(task)
        }

    }

}
