<root BTCPP_format="4">
  <BehaviorTree ID="Mission">
    <!-- Asks about the battery on every tick, and halts the delivery when it is low. -->
    <ReactiveFallback>
      <Sequence name="go home">
        <IsBatteryLow threshold="0.2"/>
        <MoveToTarget name="to base" x="0" y="0"/>
      </Sequence>
      <Sequence name="deliver">
        <MoveToTarget name="to shelf" x="{shelf.x}" y="{shelf.y}"/>
        <!-- The scan is optional. Its failure is still logged. -->
        <ForceSuccess>
          <Work name="scan label" job="scan" seconds="1"/>
        </ForceSuccess>
        <MoveToTarget name="to depot" x="{depot.x}" y="{depot.y}" left="{distance_left}"/>
      </Sequence>
    </ReactiveFallback>
  </BehaviorTree>
</root>
