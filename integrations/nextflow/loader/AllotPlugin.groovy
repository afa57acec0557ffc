package allot.loader

import groovy.transform.CompileStatic
import nextflow.plugin.BasePlugin
import org.pf4j.PluginWrapper

import java.nio.file.Path

/** The entry point that the manifest names. */
@CompileStatic
class AllotPlugin extends BasePlugin {

    private static Path installedIn

    AllotPlugin(PluginWrapper wrapper) {
        super(wrapper)
        remember(wrapper.pluginPath)
    }

    static Path getFolder() {
        return installedIn
    }

    /** Nextflow loads a plugin through a link, which it removes before the summary is printed. */
    private static void remember(Path link) {
        installedIn = link.toRealPath()
    }

}
