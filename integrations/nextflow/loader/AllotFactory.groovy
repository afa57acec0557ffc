package allot.loader

import groovy.transform.CompileStatic
import groovy.util.logging.Slf4j
import nextflow.BuildInfo
import nextflow.Session
import nextflow.exception.AbortOperationException
import nextflow.trace.TraceObserver
import nextflow.trace.TraceObserverFactory
import org.codehaus.groovy.control.CompilationFailedException
import org.codehaus.groovy.control.CompilationUnit
import org.codehaus.groovy.control.CompilerConfiguration

import java.nio.file.FileSystemException
import java.nio.file.Files
import java.nio.file.Path
import java.nio.file.StandardCopyOption

/**
 * Compiles src/ against the Nextflow that is running, once for each version, and starts it. The
 * compilation is static, so it is also the check that this Nextflow has what the plugin calls.
 */
@Slf4j(category = 'nextflow.allot')
@CompileStatic
class AllotFactory implements TraceObserverFactory {

    private static final String OLDEST = '24.10'
    private static final String NEWEST_TESTED = '26.04'

    @Override
    Collection<TraceObserver> create(Session session) {
        String release = BuildInfo.version.find(/^\d\d\.\d\d/)
        if (!release || release < OLDEST) {
            throw unknown('it is too old')
        }
        if (release > NEWEST_TESTED) {
            log.warn "allot has not been tested on Nextflow ${BuildInfo.version}. It stops the run if it cannot size a task."
        }
        try {
            ClassLoader loader = new URLClassLoader([compiled().toUri().toURL()] as URL[], Session.classLoader)
            return (loader.loadClass('allot.AllotObserver').getConstructor().newInstance() as TraceObserverFactory).create(session)
        } catch (CompilationFailedException | ReflectiveOperationException | LinkageError | AssertionError error) {
            log.debug 'allot does not fit this Nextflow', error
            throw unknown('its internals are not those that allot knows, as .nextflow.log shows')
        }
    }

    private static AbortOperationException unknown(String why) {
        return new AbortOperationException("allot cannot run in Nextflow ${BuildInfo.version}: ${why}. " +
            "Use one from ${OLDEST} to ${NEWEST_TESTED}, as with NXF_VER, or a later allot.")
    }

    /** The folder appears whole or not at all. Where the plugin is read-only, each run compiles its own. */
    private static Path compiled() {
        Path home = AllotPlugin.folder
        Path classes = home.resolve("nextflow-${BuildInfo.version}-${BuildInfo.commitId}")
        if (Files.exists(classes)) {
            return classes
        }
        if (!Files.isWritable(home)) {
            Path own = Files.createTempDirectory('nf-allot')
            addShutdownHook { own.toFile().deleteDir() }
            return compileInto(own)
        }
        Path draft = home.resolve("draft-${UUID.randomUUID()}")
        try {
            Files.move(compileInto(draft), classes, StandardCopyOption.ATOMIC_MOVE)
        } catch (FileSystemException error) {
            if (!Files.exists(classes)) {
                throw error
            }
        } finally {
            draft.toFile().deleteDir()
        }
        return classes
    }

    private static Path compileInto(Path target) {
        CompilerConfiguration settings = new CompilerConfiguration(targetDirectory: target.toFile(), targetBytecode: '11')
        CompilationUnit unit = new CompilationUnit(settings, null, new GroovyClassLoader(Session.classLoader))
        unit.addSources(AllotPlugin.folder.resolve('src').toFile().listFiles())
        unit.compile()
        return target
    }

}
