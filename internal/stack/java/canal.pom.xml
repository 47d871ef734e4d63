<!-- The jars of the private Canal. Its own Kafka client is too old for a broker of version 4. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shelflife</groupId>
  <artifactId>canal</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-clients</artifactId><version>4.4.0</version></dependency>
    <dependency>
      <groupId>com.alibaba.otter</groupId><artifactId>canal.deployer</artifactId><version>1.1.4</version>
      <exclusions>
        <exclusion><groupId>org.apache.kafka</groupId><artifactId>kafka_2.11</artifactId></exclusion>
        <exclusion><groupId>com.alibaba.otter</groupId><artifactId>canal.prometheus</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
