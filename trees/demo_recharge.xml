<root BTCPP_format="4">
  <BehaviorTree ID="Recharge">
    <Sequence>
      <Work name="charge" job="charge" seconds="1.5"/>
      <Timeout msec="30000">
        <MoveToTarget name="to depot" x="{depot.x}" y="{depot.y}"/>
      </Timeout>
    </Sequence>
  </BehaviorTree>
</root>
