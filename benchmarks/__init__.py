"""apiplane beside kube-apiserver: the same work, in turn, on the same etcd build."""
