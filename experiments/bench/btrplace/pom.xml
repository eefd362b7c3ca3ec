<?xml version="1.0" encoding="UTF-8"?>
<!-- Only names the jars that Harness.java needs. The benchmark copies them to a cache and compiles it there. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>vmshift</groupId>
  <artifactId>btrplace-harness</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.btrplace</groupId>
      <artifactId>scheduler-choco</artifactId>
      <version>${btrplace.version}</version>
    </dependency>
    <dependency>
      <groupId>org.btrplace</groupId>
      <artifactId>scheduler-json</artifactId>
      <version>${btrplace.version}</version>
    </dependency>
  </dependencies>
</project>
