<!-- One Canal instance that starts at the end of the binlog, and keeps its position in memory. -->
<beans xmlns="http://www.springframework.org/schema/beans" xmlns:p="http://www.springframework.org/schema/p"
       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd">
  <bean id="alarms" class="com.alibaba.otter.canal.common.alarm.LogAlarmHandler"/>
  <bean id="meta" class="com.alibaba.otter.canal.meta.MemoryMetaManager"/>
  <bean id="store" class="com.alibaba.otter.canal.store.memory.MemoryEventStoreWithBuffer"/>
  <bean id="sink" class="com.alibaba.otter.canal.sink.entry.EntryEventSink" p:eventStore-ref="store"/>
  <bean id="positions" class="com.alibaba.otter.canal.parse.index.MemoryLogPositionManager"/>
  <bean id="failover" class="com.alibaba.otter.canal.parse.ha.HeartBeatHAController"/>
  <bean id="topic" class="com.alibaba.otter.canal.instance.core.CanalMQConfig" p:topic="{topic}" p:partition="0"/>
  <bean id="tables" class="com.alibaba.otter.canal.filter.aviater.AviaterRegexFilter">
    <constructor-arg index="0" value="{database}\..*"/>
  </bean>
  <bean id="address" class="java.net.InetSocketAddress">
    <constructor-arg index="0" type="java.lang.String" value="127.0.0.1"/>
    <constructor-arg index="1" type="int" value="{port}"/>
  </bean>
  <bean id="login" class="com.alibaba.otter.canal.parse.support.AuthenticationInfo"
        p:address-ref="address" p:username="{user}" p:password="{password}"/>
  <bean id="parser" class="com.alibaba.otter.canal.parse.inbound.mysql.MysqlEventParser"
        p:destination="shelflife" p:slaveId="2" p:parallel="false" p:masterInfo-ref="login" p:eventFilter-ref="tables"
        p:eventSink-ref="sink" p:logPositionManager-ref="positions" p:haController-ref="failover" p:alarmHandler-ref="alarms"/>
  <bean id="instance" class="com.alibaba.otter.canal.instance.spring.CanalInstanceWithSpring"
        p:destination="shelflife" p:eventParser-ref="parser" p:eventSink-ref="sink" p:eventStore-ref="store"
        p:metaManager-ref="meta" p:alarmHandler-ref="alarms" p:mqConfig-ref="topic"/>
</beans>
