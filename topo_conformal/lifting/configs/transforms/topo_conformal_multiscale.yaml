defaults:
  - /transforms/liftings/graph2hypergraph@graph2hypergraph_lifting: topo_conformal_multiscale
