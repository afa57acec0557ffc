// Compiles loader/ into ALLOT_CLASSES, with the Groovy that is inside Nextflow. Both of its parsers take this.
workflow {
    def settings = new org.codehaus.groovy.control.CompilerConfiguration()
    settings.setTargetDirectory(System.getenv('ALLOT_CLASSES'))
    settings.setTargetBytecode('11')
    def unit = new org.codehaus.groovy.control.CompilationUnit(settings)
    unit.addSources(projectDir.resolve('loader').toFile().listFiles())
    unit.compile()
}
