<?xml version="1.0"?>
<net name="test" version="11">
	<layers>
		<layer id="0" name="flag" type="Parameter" version="opset1">
			<data shape="" element_type="boolean" />
			<output><port id="0" precision="BOOL" names="flag" /></output>
		</layer>
		<layer id="1" name="x" type="Parameter" version="opset1">
			<data shape="2" element_type="f32" />
			<output><port id="0" precision="FP32" names="x"><dim>2</dim></port></output>
		</layer>
		<layer id="2" name="If_21" type="If" version="opset8">
			<else_port_map>
				<input external_port_id="1" internal_layer_id="0" />
				<output external_port_id="2" internal_layer_id="2" />
			</else_port_map>
			<then_port_map>
				<input external_port_id="1" internal_layer_id="0" />
				<output external_port_id="2" internal_layer_id="2" />
			</then_port_map>
			<input><port id="0" precision="BOOL" /><port id="1" precision="FP32"><dim>2</dim></port></input>
			<output><port id="2" precision="FP32" names="y0"><dim>2</dim></port></output>
			<then_body>
				<layers>
					<layer id="0" name="a" type="Parameter" version="opset1">
						<data shape="2" element_type="f32" />
						<output><port id="0" precision="FP32" names="a"><dim>2</dim></port></output>
					</layer>
					<layer id="1" name="Negative_22" type="Negative" version="opset1">
						<input><port id="0" precision="FP32"><dim>2</dim></port></input>
						<output><port id="1" precision="FP32" names="Result_23"><dim>2</dim></port></output>
					</layer>
					<layer id="2" name="Result_23" type="Result" version="opset1" output_names="Result_23">
						<input><port id="0" precision="FP32"><dim>2</dim></port></input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="0" from-port="0" to-layer="1" to-port="0" />
					<edge from-layer="1" from-port="1" to-layer="2" to-port="0" />
				</edges>
			</then_body>
			<else_body>
				<layers>
					<layer id="0" name="b" type="Parameter" version="opset1">
						<data shape="2" element_type="f32" />
						<output><port id="0" precision="FP32" names="b"><dim>2</dim></port></output>
					</layer>
					<layer id="1" name="Exp_24" type="Exp" version="opset1">
						<input><port id="0" precision="FP32"><dim>2</dim></port></input>
						<output><port id="1" precision="FP32" names="Result_25"><dim>2</dim></port></output>
					</layer>
					<layer id="2" name="Result_25" type="Result" version="opset1" output_names="Result_25">
						<input><port id="0" precision="FP32"><dim>2</dim></port></input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="0" from-port="0" to-layer="1" to-port="0" />
					<edge from-layer="1" from-port="1" to-layer="2" to-port="0" />
				</edges>
			</else_body>
		</layer>
		<layer id="3" name="Result_26" type="Result" version="opset1" output_names="y0">
			<input><port id="0" precision="FP32"><dim>2</dim></port></input>
		</layer>
	</layers>
	<edges>
		<edge from-layer="0" from-port="0" to-layer="2" to-port="0" />
		<edge from-layer="1" from-port="0" to-layer="2" to-port="1" />
		<edge from-layer="2" from-port="2" to-layer="3" to-port="0" />
	</edges>
</net>
