<!-- The jars of the private Canal: the server of 1.1.4, since that of 1.1.7 is not to be had as a library. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shelflife</groupId>
  <artifactId>canal</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>com.alibaba.otter</groupId><artifactId>canal.deployer</artifactId><version>1.1.4</version>
      <exclusions>
        <exclusion><groupId>org.apache.kafka</groupId><artifactId>kafka_2.11</artifactId></exclusion>
        <exclusion><groupId>com.alibaba.otter</groupId><artifactId>canal.prometheus</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency><groupId>com.alibaba.otter</groupId><artifactId>canal.filter</artifactId><version>1.1.4</version></dependency>
    <dependency><groupId>com.alibaba.otter</groupId><artifactId>canal.meta</artifactId><version>1.1.4</version></dependency>
    <dependency><groupId>com.alibaba.otter</groupId><artifactId>canal.sink</artifactId><version>1.1.4</version></dependency>

    <!-- Its own client is too old for a broker of version 4. -->
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-clients</artifactId><version>4.4.0</version></dependency>

    <!-- Its own parser fails on the DDL of MariaDB 10.11. -->
    <dependency>
      <groupId>com.alibaba.otter</groupId><artifactId>canal.parse</artifactId><version>1.1.7</version>
      <exclusions>
        <exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>com.alibaba.otter</groupId><artifactId>canal.parse.dbsync</artifactId><version>1.1.7</version>
      <exclusions>
        <exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>com.alibaba.otter</groupId><artifactId>canal.parse.driver</artifactId><version>1.1.7</version>
      <exclusions>
        <exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency><groupId>com.alibaba</groupId><artifactId>druid</artifactId><version>1.2.17</version></dependency>
    <dependency><groupId>org.apache.commons</groupId><artifactId>commons-compress</artifactId><version>1.22</version></dependency>
  </dependencies>
</project>
