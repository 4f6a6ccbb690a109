<?xml version="1.0" encoding="UTF-8"?>
<!-- After `nox -s build-jvm`:  mvn package && java -jar target/edges.jar
     For another machine:       mvn package -Dplatform=windows-x86_64 -Dpart=cu12-sm86 -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>edges</artifactId>
  <version>1.0</version>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <felloe.version>0.1.0</felloe.version>
    <felloe.repository>${project.baseUri}../../wheels/maven</felloe.repository>
    <platform>linux-x86_64</platform>
  </properties>

  <repositories>
    <repository>
      <id>felloe</id>
      <url>${felloe.repository}</url>
    </repository>
  </repositories>

  <dependencies>
    <dependency>
      <groupId>felloe</groupId>
      <artifactId>felloe</artifactId>
      <version>${felloe.version}</version>
    </dependency>
    <dependency>
      <groupId>felloe</groupId>
      <artifactId>felloe-natives</artifactId>
      <version>${felloe.version}</version>
      <classifier>${platform}</classifier>
    </dependency>
  </dependencies>

  <profiles>
    <profile>
      <id>gpu</id>
      <activation>
        <property>
          <name>part</name>
        </property>
      </activation>
      <dependencies>
        <dependency>
          <groupId>felloe</groupId>
          <artifactId>felloe-natives</artifactId>
          <version>${felloe.version}</version>
          <classifier>${platform}-${part}</classifier>
        </dependency>
      </dependencies>
    </profile>
  </profiles>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <version>3.6.1</version>
        <executions>
          <execution>
            <goals>
              <goal>shade</goal>
            </goals>
            <configuration>
              <createDependencyReducedPom>false</createDependencyReducedPom>
              <outputFile>target/edges.jar</outputFile>
              <transformers>
                <transformer implementation="org.apache.maven.plugins.shade.resource.ManifestResourceTransformer">
                  <mainClass>Edges</mainClass>
                </transformer>
              </transformers>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
