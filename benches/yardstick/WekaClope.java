// Times Weka's CLOPE on a sparse ARFF file, without the reading, and prints one JSON line.
//
//     java -cp weka.jar WekaClope.java BASKETS.arff REPULSION

import java.io.FileReader;
import weka.clusterers.CLOPE;
import weka.core.Instances;

public class WekaClope {
    public static void main(String[] arguments) throws Exception {
        Instances baskets = new Instances(new FileReader(arguments[0]));
        CLOPE clope = new CLOPE();
        clope.setRepulsion(Double.parseDouble(arguments[1]));
        long start = System.nanoTime();
        clope.buildClusterer(baskets);
        double seconds = (System.nanoTime() - start) / 1e9;
        System.out.println("{\"seconds\": " + seconds + ", \"clusters\": " + clope.numberOfClusters() + "}");
    }
}
