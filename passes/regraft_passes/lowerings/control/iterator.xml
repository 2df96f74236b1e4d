<?xml version="1.0"?>
<net name="test" version="11">
	<layers>
		<layer id="0" name="x" type="Parameter" version="opset1">
			<data shape="3,2" element_type="f32" />
			<output><port id="0" precision="FP32" names="x"><dim>3</dim><dim>2</dim></port></output>
		</layer>
		<layer id="1" name="start" type="Parameter" version="opset1">
			<data shape="1,2" element_type="f32" />
			<output><port id="0" precision="FP32" names="start"><dim>1</dim><dim>2</dim></port></output>
		</layer>
		<layer id="2" name="TensorIterator_7" type="TensorIterator" version="opset1">
			<port_map>
				<input axis="0" external_port_id="0" internal_layer_id="0" start="-1" end="0" stride="-1" part_size="1" />
				<input external_port_id="1" internal_layer_id="1" />
				<output axis="0" external_port_id="2" internal_layer_id="3" start="0" end="-1" stride="1" part_size="1" />
			</port_map>
			<back_edges>
				<edge from-layer="3" to-layer="1" />
			</back_edges>
			<input><port id="0" precision="FP32"><dim>3</dim><dim>2</dim></port><port id="1" precision="FP32"><dim>1</dim><dim>2</dim></port></input>
			<output><port id="2" precision="FP32" names="y0"><dim>3</dim><dim>2</dim></port></output>
			<body>
				<layers>
					<layer id="0" name="row" type="Parameter" version="opset1">
						<data shape="1,2" element_type="f32" />
						<output><port id="0" precision="FP32" names="row"><dim>1</dim><dim>2</dim></port></output>
					</layer>
					<layer id="1" name="carried" type="Parameter" version="opset1">
						<data shape="1,2" element_type="f32" />
						<output><port id="0" precision="FP32" names="carried"><dim>1</dim><dim>2</dim></port></output>
					</layer>
					<layer id="2" name="Subtract_3" type="Subtract" version="opset1">
						<data auto_broadcast="numpy" />
						<input><port id="0" precision="FP32"><dim>1</dim><dim>2</dim></port><port id="1" precision="FP32"><dim>1</dim><dim>2</dim></port></input>
						<output><port id="2" precision="FP32" names="Result_4"><dim>1</dim><dim>2</dim></port></output>
					</layer>
					<layer id="3" name="Result_4" type="Result" version="opset1" output_names="Result_4">
						<input><port id="0" precision="FP32"><dim>1</dim><dim>2</dim></port></input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="0" from-port="0" to-layer="2" to-port="0" />
					<edge from-layer="1" from-port="0" to-layer="2" to-port="1" />
					<edge from-layer="2" from-port="2" to-layer="3" to-port="0" />
				</edges>
			</body>
		</layer>
		<layer id="3" name="Result_8" type="Result" version="opset1" output_names="y0">
			<input><port id="0" precision="FP32"><dim>3</dim><dim>2</dim></port></input>
		</layer>
	</layers>
	<edges>
		<edge from-layer="0" from-port="0" to-layer="2" to-port="0" />
		<edge from-layer="1" from-port="0" to-layer="2" to-port="1" />
		<edge from-layer="2" from-port="2" to-layer="3" to-port="0" />
	</edges>
</net>
