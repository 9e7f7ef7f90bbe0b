transform_type: lifting
transform_name: TopoConformalMultiscaleLifting
# null gives the default scales. Otherwise, give each name a kernel's arguments, as in {near: {t: 1, k: 8}}.
scales: null
edges: true
random_state: 0
feature_lifting: ProjectionSum
preserve_edge_attr: false
complex_dim: 1
neighborhoods: null
