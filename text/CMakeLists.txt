ebb_layer(ebb_text PUBLIC fmt::fmt tl::expected)
