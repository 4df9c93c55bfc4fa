// The Widget operator on controller-runtime, for comparison.
package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Size int64  `json:"size"`
		Note string `json:"note,omitempty"`
	} `json:"spec"`
	Status struct {
		Seen int64 `json:"seen,omitempty"`
	} `json:"status"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	copied := *w
	w.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	copied := *l
	copied.Items = make([]Widget, len(l.Items))
	for i := range l.Items {
		copied.Items[i] = *l.Items[i].DeepCopyObject().(*Widget)
	}
	return &copied
}

type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var widget Widget
	if err := r.Get(ctx, request.NamespacedName, &widget); err != nil || widget.Status.Seen == widget.Spec.Size {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	before := client.MergeFrom(widget.DeepCopyObject().(*Widget))
	widget.Status.Seen = widget.Spec.Size
	return ctrl.Result{}, r.Status().Patch(ctx, &widget, before)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctrl.SetLogger(zap.New())
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, version)
	config := ctrl.GetConfigOrDie()
	config.QPS = -1
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                 scheme,
		Cache:                  cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics:                metrics.Options{BindAddress: "0"},
		HealthProbeBindAddress: os.Args[1],
	})
	must(err)
	ctx := ctrl.SetupSignalHandler()
	informer, err := manager.GetCache().GetInformer(ctx, &Widget{}, cache.BlockUntilSynced(false))
	must(err)
	must(manager.AddReadyzCheck("cache", func(*http.Request) error {
		if !informer.HasSynced() {
			return errors.New("listing")
		}
		return nil
	}))
	options := controller.Options{MaxConcurrentReconciles: 16}
	must(ctrl.NewControllerManagedBy(manager).For(&Widget{}).WithOptions(options).Complete(reconciler{manager.GetClient()}))
	must(manager.Start(ctx))
}
